"""Learning-rate schedules, which map the consumed fraction of the budget to a factor on the learning rate."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from ... import validation

Schedule = Callable[[float], float]


@dataclass(frozen=True)
class CosineDecay:
    """Cosine annealing of the factor from 1 to `final`, over half a period (Loshchilov and Hutter 2017).

    Args:
        final: The factor at the end of the budget.

    Raises:
        ValueError: If `final` is not from 0 to 1.
    """

    final: float = 0.0

    def __post_init__(self) -> None:
        validation.require_range("final", self.final, 0, 1)

    def __call__(self, progress: float) -> float:
        return self.final + (1 - self.final) * (1 + math.cos(math.pi * progress)) / 2


@dataclass(frozen=True)
class StepDecay:
    """A schedule that multiplies the learning rate by `factor` at each milestone.

    Args:
        at: The milestones, as fractions of the budget.
        factor: The multiplier at each milestone.

    Raises:
        ValueError: If a milestone or `factor` is not from 0 to 1.
    """

    at: tuple[float, ...] = (0.5, 0.75)
    factor: float = 0.1

    def __post_init__(self) -> None:
        validation.require_instance("at", self.at, (tuple, list), "(0.5, 0.75)")
        for milestone in self.at:
            validation.require_range("each fraction of the budget in at", milestone, 0, 1)
        validation.require_range("factor", self.factor, 0, 1)
        object.__setattr__(self, "at", tuple(self.at))

    def __call__(self, progress: float) -> float:
        return self.factor ** sum(progress >= milestone for milestone in self.at)
