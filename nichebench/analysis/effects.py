"""Effect sizes that are derived from a decision."""

import math
from typing import NamedTuple

from ..core.sample import AnySample
from ..stats.boundary import build_single_look
from ..stats.comparisons.selection import select_comparison
from ..stats.decision import Decision
from ..stats.hypothesis import Hypothesis, Region
from ..stats.ranks import Design
from .descriptive import Average, compute_average, compute_median

_CONTRIBUTION_TOLERANCE = 1e-12  # a task's contribution below this is rounding error
_MAX_DISCREPANCY = 0.25  # between the shift and the difference of the averages, as a fraction of the shift


class RelativeEffect(NamedTuple):
    """The averages of a and b, from which every percentage is computed.

    A Hodges-Lehmann shift need not be the difference of the medians, so it is never divided by one of them.
    """

    average_a: float
    average_b: float
    shift: float

    @property
    def change(self) -> float:
        """The difference of the averages, as a fraction of b's."""
        return (self.average_a - self.average_b) / abs(self.average_b)

    @property
    def is_shift_consistent(self) -> bool:
        """Whether the shift is close to the difference of the averages."""
        return abs(self.average_a - self.average_b - self.shift) <= _MAX_DISCREPANCY * abs(self.shift)

    def is_within(self, interval: tuple[float | None, float | None]) -> bool:
        """Return whether the shift's `interval` contains the difference of the averages. None is an unbounded end."""
        low, high = interval
        difference = self.average_a - self.average_b
        return (low is None or low <= difference) and (high is None or difference <= high)

    def to_fraction(self, limit: float) -> float:
        """Return a limit of the shift's interval as a fraction of b's average, clipped where a would change sign."""
        fraction = limit / abs(self.average_b)
        if self.average_a * self.average_b < 0:
            return fraction
        return max(-1, fraction) if self.average_b > 0 else min(1, fraction)


def compute_relative_effect(a: AnySample, b: AnySample, average: Average, shift: float) -> RelativeEffect | None:
    """Return None if an average is infinite or b's values cross zero, or for a median if they touch zero."""
    values = b.to_array()
    effect = RelativeEffect(compute_average(a, average), compute_average(b, average), shift)
    if average != "rate" and (values.min() < 0 < values.max() or (average == "median" and not values.all())):
        return None
    return effect if effect.average_b and math.isfinite(effect.change) else None


def is_task_unequal(a: AnySample, b: AnySample, decision: Decision, region: Region) -> bool:
    """Return whether one task's samples stand against an equivalence over tasks that `decision` did not support."""
    values_a, values_b = a.to_array(), b.to_array()
    if decision.over == "tasks":  # a task's runs are not tested
        average: Average = "median" if decision.statistic == "shift" else "mean"
        center = compute_average(b, average)
        low, high = region.compute_shift_range(center)
        return not low < compute_average(a, average) - center < high
    design: Design = "paired" if decision.wins else "plain" if values_b.ndim else "sign"
    hypothesis = Hypothesis(region, design, statistic="mean" if decision.statistic == "mean" else "shift")
    comparison = select_comparison(
        values_a, values_b, None, hypothesis, build_single_look(len(values_a), decision.alpha)
    )
    if decision.verdict == "contradicted":
        return any(comparison.get_p(limit.reversed) * len(decision.shares) <= decision.alpha for limit in region.limits)
    return any(
        comparison.get_p(limit) > decision.alpha or comparison.find_failed_check(limit) for limit in region.limits
    )


def compute_win_probability(decision: Decision, higher_is_better: bool | None) -> float:
    """Return the probability that a run of a is better than a run of b."""
    return 1 - decision.chance_lower if higher_is_better else decision.chance_lower


def compute_effect_limits(decision: Decision, region: Region) -> dict[str, float]:
    """Return the largest effect within the interval, for each direction of `region` in which it is bounded.

    The keys are "lower" and "higher".
    """
    low, high = decision.interval
    limits = {}
    if low is not None and region.relation != "higher":
        limits["lower"] = max(0.0, -low)
    if high is not None and region.relation in ("higher", "equivalent"):
        limits["higher"] = max(0.0, high)
    return limits


def is_shift_negligible(decision: Decision, negligible: Region, b: AnySample) -> bool:
    """Return whether the magnitude of the estimated shift is within the margin of `negligible`."""
    threshold = min(map(abs, negligible.compute_shift_range(compute_median(b))))
    return not (decision.shift is None or abs(decision.shift) > threshold)


def compute_task_contributions(decision: Decision, region: Region) -> list[float]:
    """Return each task's contribution to the verdict, positive if it is in the claimed direction."""
    sign = -1 if region.relation in ("higher", "not_lower") else 1
    return [sign * task.share for task in decision.shares]


def count_opposing_tasks(decision: Decision, region: Region) -> int:
    """Return the number of tasks that oppose a directional claim, and 0 for any other claim."""
    if not region.is_directional:
        return 0
    return sum(contribution < -_CONTRIBUTION_TOLERANCE for contribution in compute_task_contributions(decision, region))
