"""GA_SGD: the GA whose parents are trained by gradient descent before crossover (Sun 2024, Algorithm 2)."""

from dataclasses import KW_ONLY, dataclass
from types import MappingProxyType

import numpy as np

from ... import validation
from ..niching.crowding import Crowding
from .base import State
from .genetic import GeneticBase
from .gradient import SGD, Adam, GradientOptimizer
from .objective import Objective


@dataclass(frozen=True)
class GASGD(GeneticBase):
    """A genetic algorithm that trains the selected parents by gradient descent before crossover.

    It takes the settings of `GA`, with 200 individuals and no mutation by default, and the following.

    Args:
        epochs: The number of epochs for which each selected parent is trained.
        optimizer: `SGD` or `Adam`. Its moments are reset in every generation, and its schedule spans the run.
        in_place: If true, as in the thesis's code, an individual that is selected k times is trained for k * epochs,
            and the result replaces all its copies and its entry in the old population. If false, as in the thesis's
            text, each copy is trained independently and the old population is unchanged.

    Raises:
        ValueError: If a setting is out of range; and during a run, if the task has no gradient.
    """

    _: KW_ONLY
    epochs: int = 2
    optimizer: GradientOptimizer = SGD()  # noqa: RUF009 (frozen)

    scores_separately = True
    published_defaults = MappingProxyType({"population": 200, "mutation_rate": 0})

    def __post_init__(self) -> None:
        super().__post_init__()
        validation.require_integer("epochs", self.epochs)
        validation.require_instance("optimizer", self.optimizer, GradientOptimizer, "nb.SGD(lr=1e-5)")

    @classmethod
    def preset(cls, name: str) -> "GASGD":
        """Return a named configuration.

        "crowding-adam" outperformed a tuned gradient optimizer on BBOB F1, the sphere, at a constant learning rate.
        """
        validation.require_choice("name", name, ("crowding-adam",))
        return cls(population=4, epochs=5, optimizer=Adam(lr=1e-2), niching=Crowding(), init="task")

    def _breed(
        self, old: State[None], parents: np.ndarray, objective: Objective, rng: np.random.Generator
    ) -> tuple[State[None], State[None]]:
        training = self.optimizer.get_scheduled_training(objective)
        if self.in_place:
            unique_parents, selection_counts = np.unique(parents, return_counts=True)
            trained = objective.train(old.population[unique_parents], selection_counts * self.epochs, training, rng)[0]
            population = old.population.copy()
            losses = old.known_losses(objective).copy()
            population[unique_parents] = trained
            losses[unique_parents] = objective.for_the_record(trained)  # the thesis does not count these evaluations
            old = State(population, losses)
            return old, self._create_offspring(old, parents, old, objective, rng)
        epochs = np.full(len(parents), self.epochs)
        trained = objective.train(old.population[parents], epochs, training, rng)[0]
        return old, self._create_offspring(State(trained), np.arange(len(parents)), old, objective, rng)
