"""SGD and Adam on one network. A step is an epoch, and the curve holds each epoch's mean batch loss."""

import math
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from ... import validation
from ..models.base import Moments, Training
from .base import Algorithm, State
from .objective import Objective
from .schedules import Schedule

_ONE_EPOCH = np.ones(1, np.int64)


@dataclass(frozen=True)
class GradientOptimizer(Algorithm[Moments]):
    """Base class of `SGD` and `Adam`, which document the settings."""

    lr: float | None = None
    batch_size: int | None = 64
    _: KW_ONLY
    weight_decay: float = 0.0
    schedule: Schedule | None = None

    def __post_init__(self) -> None:
        validation.require_range("weight_decay", self.weight_decay, 0, math.inf)
        if self.schedule is not None and (isinstance(self.schedule, type) or not callable(self.schedule)):
            raise TypeError(f"schedule must be something like nb.CosineDecay() or f(progress), not {self.schedule!r}")
        if self.lr is not None:
            validation.require_positive("lr", self.lr)
        if self.batch_size is not None:
            validation.require_integer("batch_size", self.batch_size, maximum=2**40)

    @property
    def training(self) -> Training:
        """The settings for `Objective.train`, before the schedule is applied."""
        return Training(
            adam=isinstance(self, Adam), lr=self.lr, batch_size=self.batch_size, weight_decay=self.weight_decay
        )

    def get_scheduled_training(self, objective: Objective) -> Training:
        """Return `training` with the learning rate that the schedule gives at the run's current progress."""
        if self.schedule is None:
            return self.training
        factor = self.schedule(objective.progress)
        validation.require_range("the schedule's factor", factor, 0, math.inf)
        return replace(self.training, lr=factor * (self.lr or objective.get_default_rate(self.training.adam)))

    def start(self, objective: Objective, rng: np.random.Generator) -> State[Moments]:
        return State(objective.first_population(1, "task", rng))

    def step(self, state: State[Moments], objective: Objective, rng: np.random.Generator) -> State[Moments]:
        training = self.get_scheduled_training(objective)
        weights, losses, moments = objective.train(state.population, _ONE_EPOCH, training, rng, state.memory)
        return State(weights, loss=losses[0], memory=moments)


@dataclass(frozen=True)
class SGD(GradientOptimizer):
    """Stochastic gradient descent.

    Args:
        lr: The learning rate. The default is the task's: 1e-5 on BBOB, and otherwise derived from the data's scale.
        batch_size: The number of samples in one update. None is the full batch.
        momentum: The fraction of the previous update that is added to the next one, as in torch.
        weight_decay: The multiple of the weights that is added to the gradient.
        schedule: Maps the consumed fraction of the budget to a factor on the learning rate, before each epoch.

    Raises:
        ValueError: If a setting is out of range; and during a run, if the task has no gradient.
    """

    _: KW_ONLY
    momentum: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        validation.require_range("momentum", self.momentum, 0, 1)

    @property
    def training(self) -> Training:
        return replace(super().training, momentum=self.momentum)


class Adam(GradientOptimizer):
    """Adam (Kingma and Ba 2015), with torch's betas and epsilon.

    Args:
        lr: The learning rate. The default is the task's: 1e-5 on BBOB, and otherwise 1e-3.
        batch_size: The number of samples in one update. None is the full batch.
        weight_decay: Each update shrinks the weights by the fraction weight_decay * lr, as in AdamW (Loshchilov and
            Hutter 2019).
        schedule: Maps the consumed fraction of the budget to a factor on the learning rate, before each epoch.

    Raises:
        ValueError: If a setting is out of range; and during a run, if the task has no gradient.
    """
