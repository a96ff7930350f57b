"""The interface between an algorithm and the run loop."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from ..tasks.base import Init
from .objective import Objective

Memory = TypeVar("Memory")

VECTORS_PER_INDIVIDUAL = 9  # in memory at once during a generation, for the memory check


class State(NamedTuple, Generic[Memory]):
    """The state of a search after a step. Later steps must not modify its arrays.

    Args:
        population: The (n, size) individuals.
        losses: Their (n,) raw losses, or None if they have not been computed.
        loss: The value of the learning curve, if it is not the minimum of `losses`.
        memory: Any other data that the algorithm passes from step to step. `State[float]` declares its type.
        traces: The values of additional curves, by name.
    """

    population: np.ndarray
    losses: np.ndarray | None = None
    loss: float | None = None
    memory: Memory = None  # type: ignore[assignment]  # a State[None] may omit it
    traces: Mapping[str, float] | None = None

    def known_losses(self, objective: Objective) -> np.ndarray:
        """Return `losses`. If that is None, as after a change of batch, evaluate the population against the budget."""
        return objective.evaluate(self.population) if self.losses is None else self.losses


class Algorithm(ABC, Generic[Memory]):
    """Base class of algorithms. Implement `start` and `step`; `Algorithm[float]` declares the type of `State.memory`.

    An algorithm holds only settings: a run's state is in `State`, and its random numbers come from `rng`.
    """

    @property
    def label(self) -> str:
        """A short name that does not depend on the numeric settings."""
        niching = getattr(self, "niching", None)
        if niching:
            return f"{type(self).__name__} + {type(niching).__name__}"
        return type(self).__name__

    @property
    def is_bit_exact(self) -> bool:
        """Whether a built-in algorithm gives bit-identical results on every CPU, on a task that does."""
        return True

    def with_defaults(self, has_bounds: bool) -> Self:
        """Return the algorithm with its unset settings replaced by the defaults for a bounded or an unbounded task."""
        return self

    @abstractmethod
    def start(self, objective: Objective, rng: np.random.Generator) -> State[Memory]:
        """Return the state before the first step."""

    @abstractmethod
    def step(self, state: State[Memory], objective: Objective, rng: np.random.Generator) -> State[Memory]:
        """Return the state one step after `state`."""


def create_initial_state(
    objective: Objective, population_size: int, init: Init, rng: np.random.Generator
) -> State[None]:
    """Check that the population fits in memory, then initialize and evaluate it."""
    objective.reserve("population", VECTORS_PER_INDIVIDUAL * population_size)
    population = objective.first_population(population_size, init, rng)
    return State(population, objective.evaluate(population))
