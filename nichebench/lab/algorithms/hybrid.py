"""The base class of the published hybrids of a GA and backpropagation."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from ... import validation
from ..models.base import CrossoverUnit
from ..niching.base import Niching, find_overridden_selection_methods, validate_niching
from .base import Algorithm, Memory
from .gradient import SGD, GradientOptimizer
from .objective import Objective
from .operators.crossover import Crossover, cross_pairs, validate_crossover
from .operators.mutation import Mutation, apply_mutation


@dataclass(frozen=True)
class HybridBase(Algorithm[Memory]):
    """Base class of `AssistedBackprop` and `GeneticallyTrained`, which document the settings."""

    population: int = 10
    _: KW_ONLY
    optimizer: GradientOptimizer = SGD()  # noqa: RUF009 (frozen)
    niching: Niching | None = None
    crossover: Crossover | CrossoverUnit
    mutation: Mutation

    def __post_init__(self) -> None:
        validation.require_integer("population", self.population, minimum=2)
        validation.require_instance("optimizer", self.optimizer, GradientOptimizer, "nb.SGD(lr=1e-5)")
        validation.require_instance("mutation", self.mutation, Mutation, "nb.Gaussian()")
        validate_crossover(self.crossover)
        validate_niching(self.niching)
        if overridden_methods := find_overridden_selection_methods(self.niching):
            raise ValueError(
                f"niching cannot be {type(self.niching).__name__}, which overrides {' and '.join(overridden_methods)}: "
                f"{type(self).__name__} chooses its parents and survivors itself"
            )

    def _create_offspring(
        self, population: np.ndarray, parents: np.ndarray, objective: Objective, rng: np.random.Generator
    ) -> np.ndarray:
        """Return the offspring of consecutive `parents`, after crossover and mutation."""
        offspring = cross_pairs(self.crossover, population, parents, objective, rng)[0]
        return objective.confine(apply_mutation(self.mutation, offspring, objective, rng))

    def _train_individuals(
        self, individuals: np.ndarray, epochs: np.ndarray, objective: Objective, rng: np.random.Generator
    ) -> np.ndarray:
        """Return a copy of `individuals` in which row i has been trained for `epochs[i]` epochs."""
        return objective.train(individuals, epochs, self.optimizer.get_scheduled_training(objective), rng)[0]
