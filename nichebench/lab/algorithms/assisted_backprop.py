"""GA-assisted backpropagation (David and Greental 2014), as section 2 of Sun 2024 describes it."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from ... import validation
from ..models.base import CrossoverUnit
from ..niching.base import argsort_by_score
from ..niching.context import NichingContext
from .base import State, create_initial_state
from .hybrid import HybridBase
from .objective import Objective
from .operators.crossover import Crossover
from .operators.mutation import Mutation, Zeroing


@dataclass(frozen=True)
class AssistedBackprop(HybridBase[None]):
    """GA-assisted backpropagation: the fitter half of the population is trained, and its offspring replace the rest.

    Args:
        population: The population size.
        optimizer: `SGD` or `Adam`. Its moments are reset in every generation, and its schedule spans the run.
        niching: A niching method whose scores determine the fitter half, or None.
        epochs: The number of epochs for which that half is trained in each generation.
        crossover: A `Crossover`, or the unit of uniform crossover. Parents are drawn uniformly from that half.
        mutation: A `Mutation`.

    Raises:
        ValueError: If a setting is out of range; and during a run, if the task has no gradient.
    """

    _: KW_ONLY
    epochs: int = 1
    crossover: Crossover | CrossoverUnit = "param"
    mutation: Mutation = Zeroing()  # noqa: RUF009 (frozen)

    def __post_init__(self) -> None:
        super().__post_init__()
        validation.require_integer("epochs", self.epochs)

    def start(self, objective: Objective, rng: np.random.Generator) -> State[None]:
        return create_initial_state(objective, self.population, "task", rng)

    def step(self, state: State[None], objective: Objective, rng: np.random.Generator) -> State[None]:
        losses = state.known_losses(objective)
        population_size = len(state.population)
        offspring_count = population_size // 2
        scores = NichingContext(self.niching, objective, population_size).compute_scores(state.population, losses)
        elite = state.population[argsort_by_score(scores, losses)[: population_size - offspring_count]]
        elite = self._train_individuals(elite, np.full(len(elite), self.epochs), objective, rng)
        offspring = self._create_offspring(elite, rng.permutation(len(elite))[:offspring_count], objective, rng)
        population = np.concatenate([elite, offspring])
        return State(population, objective.evaluate(population))
