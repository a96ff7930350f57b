"""Comparisons over several tasks that do not pool the runs: on each task, and with the tasks as the sample."""

import math
from collections.abc import Callable

import numpy as np

from ..decision import Cause
from ..hypothesis import Limit
from ..pairwise_differences import compute_differences
from ..ranks import SIGN_TEST, SIGNED_RANK_TEST, estimate_probability_lower
from .base import Comparison, ComparisonInput
from .means import MeanComparison


class EachTaskComparison(Comparison):
    """Support needs every task. One task suffices to contradict, after Bonferroni's correction."""

    def __init__(self, inputs: ComparisonInput, pooled: Comparison, parts: list[Comparison]) -> None:
        super().__init__(inputs)
        self._pooled, self._parts = pooled, parts
        self.name = parts[0].name

    def compute_p(self, limit: Limit) -> float:
        p_values = [part.get_p(limit) for part in self._parts]
        return min(1, len(p_values) * min(p_values)) if limit.is_contradiction else max(p_values)

    def estimate_effect(self) -> tuple[float, float, float]:
        """Return the pooled estimate, within an interval that covers those of all tasks."""
        _, lows, highs = zip(*(part.estimate_effect() for part in self._parts), strict=True)
        return self._pooled.estimate_effect()[0], min(lows), max(highs)

    def find_failed_check(self, limit: Limit) -> Cause | None:
        parts = [min(self._parts, key=lambda part: part.get_p(limit))] if limit.is_contradiction else self._parts
        return next(filter(None, (part.find_failed_check(limit) for part in parts)), None)

    def compute_min_sample_size(self) -> int | None:
        return max(filter(None, (part.compute_min_sample_size() for part in self._parts)), default=None)

    def estimate_required_sample_size(self, limit: Limit, z_sum: float) -> float:
        select: Callable[..., float] = min if limit.is_contradiction else max
        return select(part.estimate_required_sample_size(limit, z_sum) for part in self._parts)


class TaskSampleComparison(Comparison):
    """Each task gives one effect, and the effects are the sample.

    For a shift, a task's effect is the probability that a lies above b, so its scale does not count, and the
    signed-rank test decides. With one run per task, that is the sign test.
    """

    def __init__(self, inputs: ComparisonInput) -> None:
        super().__init__(inputs)
        assert self.layout
        self._tasks = self.layout.split_samples(self.a, self.b)
        self.name = "paired" if self.b.ndim else "sign"
        self._means = None
        if self.statistic != "shift":
            pooled = MeanComparison(inputs)
            a, b = self._summarize(self.layout.split_samples(pooled.a, pooled.b), np.mean)
            # No threshold may replace the paired test by an unpaired one, which would ignore the tasks.
            hypothesis, look = self.hypothesis._replace(design=self.name), self.look._replace(alpha=1)
            self._means = MeanComparison(ComparisonInput(a, b, None, hypothesis, look, "mean"))
            self._means.look = self.look

    def compute_p(self, limit: Limit) -> float:
        if self._means:
            return self._means.get_p(limit)
        effects = self._compute_effects(limit)
        return SIGNED_RANK_TEST.compute_p_lower(effects, np.zeros_like(effects))

    def estimate_effect(self) -> tuple[float, float, float]:
        if self._means:
            return self._means.estimate_effect()
        return SIGN_TEST.estimate_shift(*self._summarize(self._tasks, np.median), self.look.alpha)

    def find_failed_check(self, limit: Limit) -> Cause | None:
        assert self.layout
        is_equivalence = self.hypothesis.region.relation == "equivalent" and not limit.is_contradiction
        if is_equivalence and (self._compute_effects(limit) >= 0).any():
            return "tasks"
        return None if self.layout.has_one_run_per_task else super().find_failed_check(limit)

    def compute_min_sample_size(self) -> int | None:
        """Return the number of tasks that any verdict needs, if there are fewer."""
        min_size = math.ceil(-math.log2(self.look.alpha))
        return min_size if len(self._tasks) < min_size else None

    def _compute_effects(self, limit: Limit) -> np.ndarray:
        """Return each task's effect, which is negative within `limit`."""
        assert self.layout
        tasks = self.layout.split_samples(*limit.build_bound(self.a, self.b))
        if self.statistic != "shift":
            return compute_differences(*self._summarize(tasks, np.mean))
        if self.hypothesis.design == "plain":
            return np.array([1 - 2 * estimate_probability_lower(a, b) for a, b in tasks]).round(12)
        return np.array([np.sign(compute_differences(a, b)).mean() for a, b in tasks]).round(12)

    def _summarize(
        self, tasks: list[tuple[np.ndarray, np.ndarray]], average: Callable[[np.ndarray], float]
    ) -> tuple[np.ndarray, np.ndarray]:
        a, b = np.array([(average(a), average(b)) for a, b in tasks]).T
        return a, b if self.b.ndim else np.asarray(b[0])
