"""Genetically trained networks (Pawełczyk, Kawulok and Nalepa 2018), as section 2 of Sun 2024 describes them."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from ... import validation
from ..models.base import CrossoverUnit
from ..niching.context import NichingContext
from .base import State, create_initial_state
from .hybrid import HybridBase
from .objective import Objective
from .operators.crossover import Crossover, OnePoint
from .operators.mutation import Mutation, OneKernel
from .operators.replacement import Generational, Replacement, select_survivors
from .operators.selection import Selection, Tournament, select_parents

EPOCH_COUNT_MUTATIONS = (-1, 0, 0, 1)  # equally likely increments


@dataclass(frozen=True)
class GeneticallyTrained(HybridBase[np.ndarray]):
    """A GA that trains each offspring for its own epoch count, which is inherited from a parent and mutated.

    Args:
        population: The population size.
        optimizer: `SGD` or `Adam`. Its moments are reset in every generation, and its schedule spans the run.
        niching: A niching method that scores individuals, or None.
        most_epochs: The maximum epoch count of an offspring. The minimum is 1.
        selection: A `Selection`.
        crossover: A `Crossover`, or the unit of uniform crossover.
        mutation: A `Mutation`.
        replacement: A `Replacement`.

    Raises:
        ValueError: If a setting is out of range; and during a run, if the task has no gradient.
    """

    _: KW_ONLY
    most_epochs: int = 5
    selection: Selection = Tournament()  # noqa: RUF009 (frozen, as are the others)
    crossover: Crossover | CrossoverUnit = OnePoint()  # noqa: RUF009
    mutation: Mutation = OneKernel()  # noqa: RUF009
    replacement: Replacement = Generational()  # noqa: RUF009

    def __post_init__(self) -> None:
        super().__post_init__()
        validation.require_integer("most_epochs", self.most_epochs)
        validation.require_instance("selection", self.selection, Selection, "nb.Tournament()")
        validation.require_instance("replacement", self.replacement, Replacement, "nb.Generational()")

    def start(self, objective: Objective, rng: np.random.Generator) -> State[np.ndarray]:
        epochs = rng.integers(1, self.most_epochs + 1, self.population)
        state = create_initial_state(objective, self.population, "task", rng)
        return State(state.population, state.losses, memory=epochs)

    def step(self, state: State[np.ndarray], objective: Objective, rng: np.random.Generator) -> State[np.ndarray]:
        losses = state.known_losses(objective)
        population_size = len(state.population)
        context = NichingContext(self.niching, objective, population_size)
        parents = select_parents(self.selection, context.compute_scores(state.population, losses), losses, rng)
        epoch_increments = rng.choice(EPOCH_COUNT_MUTATIONS, population_size)
        offspring_epochs = np.clip(state.memory[parents] + epoch_increments, 1, self.most_epochs)
        offspring = self._create_offspring(state.population, parents, objective, rng)
        offspring = self._train_individuals(offspring, offspring_epochs, objective, rng)

        population = np.concatenate([state.population, offspring])
        losses = np.append(losses, objective.evaluate(offspring))
        survivors = select_survivors(self.replacement, context.compute_survival_scores(population, losses), losses, rng)
        epochs = np.append(state.memory, offspring_epochs)[survivors]
        return State(population[survivors], losses[survivors], memory=epochs, traces={"epochs": epochs.mean()})
