"""Generation of an initial population."""

import numpy as np

from ..tasks.base import Init, Problem

INIT_CHOICES = ("random", "task", "zeros", None)


def generate_population(problem: Problem, count: int, init: Init, rng: np.random.Generator) -> np.ndarray:
    """Return `count` individuals that are initialized as `init` specifies. They may lie outside the task's bounds."""
    if init == "zeros":
        return np.zeros((count, problem.size), problem.dtype)
    individuals = problem.scatter(count, rng) if init == "random" else [problem.initial(rng) for _ in range(count)]
    population = np.asarray(individuals, problem.dtype)
    if population.shape != (count, problem.size):
        raise ValueError(
            f"the task's initial vectors must have the shape ({problem.size},), not {population.shape[1:]}"
        )
    return population
