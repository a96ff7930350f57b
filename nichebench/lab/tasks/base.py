"""The base classes of tasks and of their problems."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from ..models.base import CrossoverUnit, Moments, Training
from .bounds import Limits

if TYPE_CHECKING:
    import torch

Init = Literal["random", "task", "zeros"]

_NO_GRADIENT_MESSAGE = "this task has no gradient: use a gradient-free algorithm"


class Problem(ABC):
    """The loss function of one run, over flat vectors. A subclass defines `size`, `losses` and `initial`.

    Attributes:
        size: The dimension of a vector.
        samples: The cost of one evaluation, in traversals.
        dtype: The vectors' type.
        is_metered: Whether `losses` receives exactly the vectors that the budget is charged for. If not, cached losses
            are reused, and a run may evaluate its population for its history without charge.
        is_noisy: Whether one vector may get different losses. A run then re-evaluates its result.
    """

    size: int
    samples: int = 1
    dtype: ClassVar[type[np.floating]] = np.float64
    is_metered: ClassVar[bool] = True
    is_noisy: bool = False

    @abstractmethod
    def losses(self, population: np.ndarray) -> np.ndarray:
        """Return the losses (n,) of a population (n, size). A non-finite loss ranks last."""

    @abstractmethod
    def initial(self, rng: np.random.Generator) -> np.ndarray:
        """Return a random initial vector (size,) for one search."""

    def numbered_losses(self, population: np.ndarray, first: int) -> np.ndarray:
        """Return the losses of a run's evaluations from index `first` on. Noise seeded by the index is reproducible."""
        return self.losses(population)

    def losses_up_to(self, population: np.ndarray, ceiling: float) -> np.ndarray:
        """Return the losses, where one above `ceiling` may be any value from `ceiling` to the true loss."""
        return self.losses(population)

    def outputs(self, population: np.ndarray) -> np.ndarray:
        """Return one vector per individual, (n, any), whose Euclidean distances measure differences in behavior."""
        raise ValueError('distance="outputs" needs a network, and this task has none')

    def gradients(self, population: np.ndarray) -> np.ndarray:
        """Return the gradients (n, size) of the loss on all samples."""
        raise ValueError(_NO_GRADIENT_MESSAGE)

    def scatter(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return a widely dispersed initial population (count, size), for init="random"."""
        return np.stack([self.initial(rng) for _ in range(count)])

    def units(self, kind: CrossoverUnit) -> np.ndarray:
        """Return the index of each parameter's crossover unit, with shape (size,)."""
        if kind != "param":
            raise ValueError(f"crossover must be 'param' or None for this task, which has no {kind}s, got {kind!r}")
        return np.arange(self.size)

    def default_init(self, published: Init) -> Init:
        """Return the `init` for an algorithm that was given none, and whose paper uses `published`."""
        return "task"

    def default_rate(self, adam: bool) -> float:
        """Return the learning rate for an optimizer that was given none."""
        raise ValueError(_NO_GRADIENT_MESSAGE)

    def train(
        self, population: np.ndarray, epochs: np.ndarray, training: Training, seeds: np.ndarray, moments: Moments
    ) -> tuple[np.ndarray, Moments]:
        """Train individual i in place for epochs[i] epochs.

        Returns each individual's last mean batch loss, and the `moments` for the next call (None in the first call).
        """
        raise ValueError(_NO_GRADIENT_MESSAGE)

    def batch(self, rows: np.ndarray) -> "Problem":
        """Return the same problem on the samples with the indices `rows`."""
        raise ValueError("this task has no samples to draw a batch from")

    def held_out_scores(self, weights: np.ndarray) -> dict[str, float]:
        """Return one individual's "loss", and a classifier's "accuracy", on held-out data; or {} if there is none."""
        return {}


class Task(ABC):
    """A family of problems, one per seed. A subclass defines `problem`.

    Attributes:
        bounds: None, or (low, high), each one number for all variables or a list. No vector outside them is evaluated.
        maximize: Whether the problem's losses are negated objective values. Runs then report the objective values.
    """

    bounds: Limits | None = None
    maximize: bool = False
    is_bit_exact: ClassVar[bool] = False  # whether a built-in task gives the same bits on every CPU

    @property
    def label(self) -> str:
        """A short name for tables and reports."""
        return type(self).__name__

    @abstractmethod
    def problem(self, seed: int) -> Problem:
        """Return the problem for `seed`, which is the same for every algorithm."""

    def module(self, weights: np.ndarray, seed: int) -> "torch.nn.Module":
        """Return `weights`, trained on `seed`, as a torch module that maps raw inputs to raw targets."""
        raise ValueError(f"the task {self.label} has no network")


def replace_invalid_losses(losses: np.ndarray, is_valid: np.ndarray | bool = True) -> np.ndarray:
    """Return `losses` with +inf wherever a loss is not finite or `is_valid` is false."""
    return np.where(np.isfinite(losses) & is_valid, losses, np.inf)
