"""Compares the means of samples. The mean of a two-valued score is its rate."""

import math
from statistics import NormalDist

import numpy as np

from .. import MIN_RUNS_FOR_MEAN
from ..hypothesis import Limit
from ..layout import split_tasks
from ..mean_distribution import MeanDistribution, WeightedRuns, compute_p_lower, compute_p_negative
from ..scores import are_heavily_tied, are_pairs_mostly_tied, find_known_scale, list_levels
from .base import Comparison, ComparisonInput
from .shift import ShiftComparison

MAX_TAIL_FACTOR = 3  # in a long tail, an unseen value may lie this many times as far from the mean as any run
OUTLIER_FACTOR = 5  # few runs may have missed a collapse to zero, or a value that is larger by this many means
MAX_COUNT_FACTOR = 1e6
_MAX_BRACKET_DOUBLINGS = 60


class MeanComparison(Comparison):
    """The test of `mean_distribution`. Over tasks, it compares the means of the tasks' means.

    Attributes:
        needs_more_runs: Whether the runs are too few to show the ends of the scale.
        is_premature: Whether they are and another look follows. Then a verdict must survive an unseen outlier.
    """

    def __init__(self, inputs: ComparisonInput) -> None:
        levels = list_levels(inputs.a, inputs.b)
        known_scale = find_known_scale(levels, inputs.b, inputs.hypothesis)
        self._is_scale_known = known_scale is not None
        if known_scale:  # a diverged run has the worst outcome
            a, b = inputs.a, inputs.b
            inputs = inputs._replace(a=a.clip(*known_scale), b=b.clip(*known_scale) if b.ndim else b)
        super().__init__(inputs)
        a, b = self.a, self.b
        self.has_diverged = not (np.isfinite(a).all() and np.isfinite(b).all())
        self._scale = np.array(known_scale, float) if known_scale else self._find_scale(levels)
        # Two levels that meet neither a margin nor a number are decided by their order alone.
        is_ordinal = (
            self.statistic == "rate"
            and b.ndim
            and not (self.hypothesis.region.has_margin or self.hypothesis.negligible)
        )
        self.needs_more_runs = (
            not (self._is_scale_known or is_ordinal or self.has_diverged) and len(a) < MIN_RUNS_FOR_MEAN
        )
        self.is_premature = self.needs_more_runs and not self.look.is_last
        sizes = np.array(self.layout.sizes if self.layout else [(len(a), b.size)])
        weights_a, weights_b = (np.repeat(1 / counts, counts) for counts in sizes.T)
        if self.name == "plain":
            [self._runs_a], [self._runs_b] = _group_runs(weights_a, a), _group_runs(weights_b, b)
        else:
            self._runs_a, self._runs_b = _group_runs(weights_a, a, np.broadcast_to(b, a.shape))

    def compute_p(self, limit: Limit) -> float:
        if self.has_diverged:  # the mean of that side is infinite
            lower, higher = limit.build_bound(self.a, self.b)
            is_possible = not (np.isposinf(lower).any() or np.isneginf(higher).any())
            return self.rank_test.compute_p_lower(lower, higher) if is_possible else 1
        if self._is_exact_by_ranks(limit):
            return self.rank_test.compute_p_lower(*limit.build_bound(self.a, self.b))
        return self.compute_p_of_repeated_runs(limit, count_factor=1)

    def compute_p_of_repeated_runs(self, limit: Limit, count_factor: float) -> float:
        """Return the p-value of finite samples in which each run occurs `count_factor` times."""
        sign = 1 if limit.is_upper else -1
        lower = self._runs_a._replace(values=sign * self._runs_a.values)
        higher = self._runs_b._replace(values=sign * limit.add_margin(self._runs_b.values))
        unseen_higher = higher.values[0]
        if self.b.ndim:
            negated = higher._replace(values=-higher.values)
            unseen_higher = -self._find_unseen_value(negated, -sign, limit, self.is_premature)
        if self.name == "plain":
            p = compute_p_lower(
                self.build_distribution(limit, count_factor, self.is_premature),
                MeanDistribution.from_runs(higher.add_unseen_run(unseen_higher, count_factor)),
            )
        else:
            differences = lower._replace(values=lower.values - higher.values)
            if self._scale is None:
                unseen = self._find_unseen_value(differences, sign)
            else:
                unseen = self._find_unseen_value(lower, sign, allows_outliers=self.is_premature) - unseen_higher
            p = compute_p_negative(differences.add_unseen_run(unseen, count_factor))
        if self._is_scale_known or count_factor > 1:
            return p
        # Nothing is known of the values beyond the observed ones, so few runs prove no more than their order does.
        return max(p, self.rank_test.compute_min_p(len(self.a), self.b.size))

    def build_distribution(self, limit: Limit, count_factor: float, allows_outliers: bool) -> MeanDistribution:
        """Return the distribution of the mean of a, negated for a lower limit."""
        sign = 1 if limit.is_upper else -1
        runs = self._runs_a._replace(values=sign * self._runs_a.values)
        unseen = self._find_unseen_value(runs, sign, allows_outliers=allows_outliers and not self._is_scale_known)
        return MeanDistribution.from_runs(runs.add_unseen_run(unseen, count_factor))

    def estimate_effect(self) -> tuple[float, float, float]:
        if self.has_diverged:
            return math.nan, -math.inf, math.inf
        difference = self._runs_a.mean - self._runs_b.mean
        return difference, self._solve_limit(difference, is_upper=False), self._solve_limit(difference, is_upper=True)

    def compute_min_sample_size(self) -> int | None:
        return None if self._is_scale_known and self.name == "sign" else super().compute_min_sample_size()

    def estimate_required_sample_size(self, limit: Limit, z_sum: float) -> float:
        from scipy.optimize import brentq

        def compute_excess(log_factor: float) -> float:
            return self.compute_p_of_repeated_runs(limit, math.exp(log_factor)) - NormalDist().cdf(-z_sum)

        if self.has_diverged or compute_excess(math.log(MAX_COUNT_FACTOR)) > 0:
            return math.inf
        if compute_excess(0) <= 0:
            return self.run_count
        return self.run_count * math.exp(brentq(compute_excess, 0, math.log(MAX_COUNT_FACTOR), xtol=0.01))

    def is_p_at_floor(self, limit: Limit) -> bool:
        return (
            bool(self.layout) and self._is_exact_by_ranks(limit) and ShiftComparison(self.inputs).is_p_at_floor(limit)
        )

    def _is_exact_by_ranks(self, limit: Limit) -> bool:
        """Return whether the rank test is Fisher's exact test, or its stratified form."""
        has_two_levels = self.statistic == "rate" and bool(self.b.ndim) and not (limit.margin or limit.abs_margin)
        return has_two_levels and (self.name == "plain" or self.layout is not None)

    def _find_scale(self, levels: np.ndarray) -> np.ndarray | None:
        """Return the lowest and the highest possible score if the scores are discrete, and else None."""
        if self.hypothesis.has_differences:
            levels = np.union1d(levels, -levels)
        if len(levels) == 1:
            return levels[0] + np.array([-1, 1]) * abs(levels[0])
        is_tied = are_heavily_tied(split_tasks(self.a, self.b, self.layout))
        is_discrete = len(levels) and (is_tied or are_pairs_mostly_tied(self.a, self.b, self.hypothesis))
        return levels[[0, -1]] if is_discrete else None

    def _find_unseen_value(
        self, runs: WeightedRuns, sign: int, limit: Limit | None = None, allows_outliers: bool = False
    ) -> float:
        """Return the highest plausible value for `runs`, which are scores plus the margin of `limit`, times `sign`."""
        mean = runs.mean
        if self._scale is None:
            upper_tail, lower_tail = float(runs.values.max()) - mean, mean - float(runs.values.min())
            value = mean + upper_tail * (min(MAX_TAIL_FACTOR, max(1, upper_tail / lower_tail)) if lower_tail else 1)
        else:
            value = float((sign * (limit.add_margin(self._scale) if limit else self._scale)).max())
        return max(value, 0, (1 + OUTLIER_FACTOR) * mean) if allows_outliers else value

    def _solve_limit(self, difference: float, is_upper: bool) -> float:
        """Return the absolute margin at which the p-value equals the look's threshold, or an infinity."""
        from scipy.optimize import brentq

        sign = 1 if is_upper else -1

        def compute_excess(distance: float) -> float:
            limit = Limit(is_upper, abs_margin=difference + sign * distance)
            return self.compute_p_of_repeated_runs(limit, count_factor=1) - self.look.alpha

        distance = float(np.ptp(np.append(self.a, self.b))) or 1
        if compute_excess(0) <= 0:
            return difference
        if compute_excess(distance * 2**_MAX_BRACKET_DOUBLINGS) > 0:
            return sign * math.inf
        while compute_excess(distance) > 0:
            distance *= 2
        return difference + sign * brentq(compute_excess, 0, distance, xtol=distance * 1e-9)


def _group_runs(weights: np.ndarray, *samples: np.ndarray) -> list[WeightedRuns]:
    """Return each sample, with the runs merged that agree in their weight and in all samples."""
    rows = np.stack([weights, *samples])
    rows = rows[:, np.lexsort(rows)]
    starts = np.flatnonzero(np.append(True, (rows[:, 1:] != rows[:, :-1]).any(axis=0)))
    counts = np.diff(np.append(starts, len(weights)))
    return [WeightedRuns(values, rows[0, starts], counts) for values in rows[1:, starts]]
