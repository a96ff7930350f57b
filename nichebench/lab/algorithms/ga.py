"""The genetic algorithm of Sun 2024, section 3.2.3."""

from types import MappingProxyType

import numpy as np

from .base import State
from .genetic import GeneticBase
from .objective import Objective


class GA(GeneticBase):
    """A genetic algorithm with roulette-wheel selection, uniform crossover, and truncation of parents plus offspring.

    On a bounded task, the defaults are 100 individuals, rank-based `Proportional` selection, `SBX`, `Polynomial` and
    `Plus`.

    Args:
        population: The population size. The default is 1,000.
        crossover: The unit of uniform crossover: "param" (the default), "node" or "layer"; a `Crossover`; or None.
        niching: A niching method, or None.
        in_place: Without crossover, whether the thesis's mutation modifies the selected individual and all its copies,
            as in the thesis's code, or one copy, as in its text.
        mutation_rate: The probability that U(-mutation_width, mutation_width) is added to every parameter of an
            offspring. The default is 0.04.
        mutation_width: The half-width of that range. The default is 0.1.
        init: "random", "task" or "zeros". The default is the task's initialization; on BBOB, the thesis's "random".
        selection: A `Selection`, instead of the roulette wheel.
        mutation: A `Mutation`, instead of the thesis's uniform mutation.
        replacement: A `Replacement`.

    Raises:
        ValueError: If a setting is out of range, or two settings conflict; and when a run starts, if the population
            does not fit in memory.
    """

    scores_separately = False
    published_defaults = MappingProxyType({"population": 1000, "mutation_rate": 0.04})

    def _breed(
        self, old: State[None], parents: np.ndarray, objective: Objective, rng: np.random.Generator
    ) -> tuple[State[None], State[None]]:
        if self.crossover or self.mutation or not self.in_place:
            return old, self._create_offspring(old, parents, old, objective, rng)
        mutant_indices, noise = self._draw_uniform_mutations(old.population.shape, rng)
        mutated_parents = parents[mutant_indices]
        population = old.population.copy()
        losses = old.known_losses(objective).copy()
        for parent, perturbation in zip(mutated_parents, noise, strict=True):
            population[parent] += perturbation
        population = objective.confine(population)
        losses[mutated_parents] = np.nan
        offspring = population[parents]
        losses[parents] = objective.evaluate(offspring, known=losses[parents])
        return State(population, losses), State(offspring, losses[parents])
