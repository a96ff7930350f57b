"""The interfaces that every network implements, and the settings of gradient training."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np

if TYPE_CHECKING:
    import torch

CrossoverUnit = Literal["param", "node", "layer"]
Moments = Any  # optimizer state, opaque to all but the problem that created it


@dataclass(frozen=True)
class Training:
    """The settings of gradient training.

    Args:
        adam: Whether to use Adam rather than SGD.
        lr: The learning rate. In `Objective.train`, None selects the task's default.
        batch_size: The number of samples per update. None is the full batch.
        momentum: SGD's momentum, as torch defines it.
        weight_decay: As in torch's SGD, or with `adam` as in its AdamW.
    """

    adam: bool
    lr: float | None
    batch_size: int | None
    momentum: float = 0.0
    weight_decay: float = 0.0


# (population, epochs, training, seeds, moments) -> (losses, moments), as `Problem.train`.
Trainer = Callable[[np.ndarray, np.ndarray, Training, np.ndarray, Moments], tuple[np.ndarray, Moments]]


class Scorer(Protocol):
    """A network's loss function on fixed samples."""

    def __call__(self, population: np.ndarray, cutoff: float = ..., /) -> np.ndarray:
        """Return the losses (n,). One above `cutoff` may be any value from `cutoff` to the true loss."""


class Network(Protocol):
    """An architecture whose parameters are one flat vector. Targets y are (m, outputs), and one-hot if `classify`."""

    @property
    def size(self) -> int:
        """The number of trainable parameters."""

    def sample_initial_weights(self, rng: np.random.Generator) -> np.ndarray:
        """Return weights (size,) drawn from the network's initialization."""

    def get_unit_indices(self, kind: CrossoverUnit) -> np.ndarray:
        """Return the index of each parameter's crossover unit, with shape (size,)."""

    def create_scorer(self, x: np.ndarray, y: np.ndarray, classify: bool) -> Scorer:
        """Return the loss function on the samples: cross-entropy if `classify`, else mean squared error."""

    def create_trainer(self, x: np.ndarray, y: np.ndarray, classify: bool) -> Trainer:
        """Return a function that trains a population on the samples, in place."""

    def predict(self, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Return the outputs (m, outputs) for weights (size,) and m inputs."""

    def to_module(self, weights: np.ndarray) -> "torch.nn.Module":
        """Return the network with these weights (size,) as a torch module."""
