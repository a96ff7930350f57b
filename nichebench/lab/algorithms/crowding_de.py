"""Crowding differential evolution (Thomsen 2004)."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from ... import validation
from ..backends import numba as kernels
from .base import Algorithm, State, create_initial_state
from .objective import Objective


@dataclass(frozen=True)
class CrowdingDE(Algorithm[None]):
    """DE/rand/1/bin, in which an offspring replaces the nearest individual if it is better.

    The defaults are those of the CEC 2013 benchmark's report. All offspring of a generation are created before any
    replacement, so that they can be evaluated together. On a bounded task, distances are in fractions of each
    variable's range.

    Args:
        population: The population size.
        scale: F, the weight of the difference vector.
        crossover_rate: CR, the probability that a variable comes from the mutant vector.

    Raises:
        ValueError: If a setting is out of range.
    """

    population: int = 100
    _: KW_ONLY
    scale: float = 0.5
    crossover_rate: float = 0.9

    def __post_init__(self) -> None:
        validation.require_integer("population", self.population, minimum=4)
        validation.require_positive("scale", self.scale)
        validation.require_range("crossover_rate", self.crossover_rate, 0, 1)

    def start(self, objective: Objective, rng: np.random.Generator) -> State[None]:
        return create_initial_state(objective, self.population, "task", rng)

    def step(self, state: State[None], objective: Objective, rng: np.random.Generator) -> State[None]:
        parents = state.population
        parent_losses = state.known_losses(objective)
        base, minuend, subtrahend = parents[_draw_donor_indices(len(parents), rng)]
        mutants = base + self.scale * (minuend - subtrahend)
        is_from_mutant = rng.random(parents.shape) < self.crossover_rate
        is_from_mutant[np.arange(len(parents)), rng.integers(objective.size, size=len(parents))] = True
        offspring = objective.confine(np.where(is_from_mutant, mutants, parents))
        population = np.concatenate([parents, offspring])
        positions = objective.box.to_unit_cube(population) if objective.box else population
        losses = np.concatenate([parent_losses, objective.evaluate(offspring)])
        survivors = kernels.replace_nearest(positions, losses)
        return State(population[survivors], losses[survivors])


def _draw_donor_indices(count: int, rng: np.random.Generator) -> np.ndarray:
    """Return (3, count) indices: for each individual, three that differ from its own and from each other."""
    offsets = rng.integers(1, [[count], [count - 1], [count - 2]], (3, count))
    offsets[1] += offsets[1] >= offsets[0]
    offsets[2] += offsets[2] >= offsets[:2].min(axis=0)
    offsets[2] += offsets[2] >= offsets[:2].max(axis=0)
    return (np.arange(count) + offsets) % count
