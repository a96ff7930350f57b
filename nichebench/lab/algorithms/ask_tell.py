"""The ask-and-tell interface, for algorithms that only propose candidates and receive their losses."""

import copy
from abc import abstractmethod

import numpy as np

from .base import Algorithm, State
from .objective import Objective


class AskTell(Algorithm["AskTell"]):
    """Base class of ask-and-tell algorithms. Implement `begin`, `ask` and `tell`.

    Each run uses its own copy of the object, so keep state on `self`. A step is one `ask` and one `tell`.

    The run's population is the best candidate so far. If you keep (n, size) individuals in `self.population`, it is
    those of them that have been evaluated, plus that best candidate if it is not among them.
    """

    @abstractmethod
    def begin(self, objective: Objective, rng: np.random.Generator) -> None:
        """Initialize a search over vectors of dimension `objective.size`. Draw all random numbers from `rng`."""

    @abstractmethod
    def ask(self) -> np.ndarray:
        """Return (n, size) candidates, or one of shape (size,)."""

    @abstractmethod
    def tell(self, candidates: np.ndarray, losses: np.ndarray) -> None:
        """Update the search with the (n,) losses of the (n, size) candidates. A non-finite loss is passed as +inf.

        A candidate that was outside the task's bounds has been reflected into them.
        """

    def start(self, objective: Objective, rng: np.random.Generator) -> State["AskTell"]:
        optimizer = copy.deepcopy(self)
        optimizer.begin(objective, rng)
        return State(np.empty((0, objective.size), objective.dtype), np.empty(0), loss=np.inf, memory=optimizer)

    def step(self, state: State["AskTell"], objective: Objective, rng: np.random.Generator) -> State["AskTell"]:
        optimizer = state.memory
        old_losses = state.known_losses(objective)
        candidates = np.array(optimizer.ask(), objective.dtype, ndmin=2)
        if candidates.shape[1:] != (objective.size,) or not len(candidates):
            raise ValueError(f"{self.label}.ask must return the shape (n, {objective.size}), not {candidates.shape}")
        candidates = objective.confine(candidates)
        candidate_losses = objective.evaluate(candidates)
        evaluated = np.concatenate([state.population, candidates])
        losses = np.concatenate([old_losses, candidate_losses])
        rows_before = _serialize_population(optimizer, objective)
        optimizer.tell(candidates, candidate_losses)
        rows_after = _serialize_population(optimizer, objective)
        # `tell` may have replaced the population with offspring that are not yet evaluated.
        indices = max(_find_row_indices(rows_after, evaluated), _find_row_indices(rows_before, evaluated), key=len)
        if not indices or losses[indices].min() > losses.min():
            indices.append(int(losses.argmin()))
        return State(evaluated[indices], losses[indices], memory=optimizer)


def _serialize_population(optimizer: AskTell, objective: Objective) -> list[bytes]:
    """Return the rows of `optimizer.population` as bytes, or an empty list if it is something else, such as a size.

    The list is also empty on a batch, because each new batch would consume budget to re-evaluate all rows.
    """
    population = getattr(optimizer, "population", None)
    if objective.is_batch or not isinstance(population, np.ndarray | list | tuple):
        return []
    rows = [np.asarray(individual) for individual in population if isinstance(individual, np.ndarray | list | tuple)]
    return [row.astype(objective.dtype).tobytes() for row in rows if row.shape == (objective.size,)]


def _find_row_indices(serialized_rows: list[bytes], matrix: np.ndarray) -> list[int]:
    """Return the indices in `matrix` of those `serialized_rows` that it contains."""
    if not serialized_rows:
        return []
    index_by_row = {row.tobytes(): index for index, row in enumerate(matrix)}
    return [index_by_row[row] for row in serialized_rows if row in index_by_row]
