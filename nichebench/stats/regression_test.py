"""The test of whether an arm has changed since its baseline.

Values are losses: higher is worse, and a diverged run is +inf.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .boundary import Look
from .collapse import Outliers, find_outliers
from .comparisons.base import ComparisonInput
from .comparisons.means import MeanComparison
from .hypothesis import Hypothesis, Limit, Region, build_bound
from .pairwise_differences import compute_differences
from .ranks import MANN_WHITNEY_TEST, SIGNED_RANK_TEST, RankTest
from .scores import StatisticName, is_binary, list_levels, select_statistic

BASELINE_RUN_COUNT = 20  # fewer pairs cannot be significant after the correction for many arms
TOLERANCE_IN_STANDARD_DEVIATIONS = 0.1  # without a margin, a smaller change on a seed is ignored
RELATIVE_ROUNDING_TOLERANCE = 1e-5  # this and the next replace that tolerance for values without variance
ABSOLUTE_ROUNDING_TOLERANCE = 1e-12
MIN_DIVERGED_COUNT = 3  # on new seeds, fewer diverged runs may be random although the baseline has none
SPREAD_ALPHA_FRACTION = 0.3  # of the error rate of an arm without a direction; the rest is for a shift
_NORMAL_INTERQUARTILE_RANGE = 1.349  # in standard deviations


class ChangeTestResult(NamedTuple):
    """The comparison of an arm with its baseline. The p-values are Bonferroni-adjusted for all tests that were run.

    Attributes:
        p_worse: The p-value for an increase of the loss.
        p_better: The p-value for a decrease of the loss.
        p_spread: The two-sided p-value for a change of spread, or None if that was not tested.
        min_p: The smallest p-value that the sample sizes allow.
        is_identical: Whether the values equal the baseline's exactly.
        is_within_tolerance: Whether no seed's value changed by more than the tolerance, so that no test was run.
        is_paired: Whether the arm and the baseline have the same seeds.
        statistic: What describes the samples: "rate" for 0 and 1, "mean" for other tied scores, or else "shift".
        outliers: The groups of runs that are, or could have been, a collapse. Their medians are scores, not losses.
        newly_diverged_count: The number of diverged runs that the baseline does not explain.
        fails_on_divergence: Whether those runs alone fail the gate.
    """

    p_worse: float = 1
    p_better: float = 1
    p_spread: float | None = None
    min_p: float = 0
    is_identical: bool = False
    is_within_tolerance: bool = False
    is_paired: bool = False
    statistic: StatisticName = "shift"
    outliers: tuple[Outliers, ...] = ()
    newly_diverged_count: int = 0
    fails_on_divergence: bool = False

    @property
    def collapse(self) -> Outliers | None:
        return next((outliers for outliers in self.outliers if outliers.is_collapse), None)

    @property
    def is_spread_decisive(self) -> bool:
        """Whether the two-sided p-value is that of the spread."""
        p_shift = _combine_p_values([self.p_worse, self.p_better])
        return self.p_spread is not None and self.p_spread / SPREAD_ALPHA_FRACTION < self.weigh_shift_p(p_shift)

    def weigh_shift_p(self, p: float) -> float:
        """Return the p-value `p` of a shift, adjusted for the test of the spread."""
        return p if self.p_spread is None else min(1, p / (1 - SPREAD_ALPHA_FRACTION))


class _Comparison(NamedTuple):
    """One of the tests for a change, with its samples. `sign` times a loss is the score."""

    test: RankTest
    current: np.ndarray
    baseline: np.ndarray
    margin: float = 0
    sign: int = 1

    @property
    def is_paired(self) -> bool:
        return self.test is SIGNED_RANK_TEST

    def select_finite(self) -> "_Comparison":
        """Return this comparison without the diverged runs, which have their own tests."""
        keep_current, keep_baseline = np.isfinite(self.current), np.isfinite(self.baseline)
        if self.is_paired:
            keep_current = keep_baseline = keep_current & keep_baseline
        return self._replace(current=self.current[keep_current], baseline=self.baseline[keep_baseline])

    def build_mean_problem(self) -> ComparisonInput | None:
        """Return the finite scores if ranks cannot apply a margin to them. Two constants are compared exactly."""
        finite = self.select_finite()
        if not (finite.current.size and finite.baseline.size):
            return None
        scores = build_bound(self.sign * finite.current, self.sign * finite.baseline, is_upper=True)
        hypothesis = Hypothesis(Region("higher", margin=1), "paired" if self.is_paired else "plain")
        statistic = select_statistic(*scores, None, hypothesis)
        if statistic == "shift" or not any(map(np.ptp, scores)):
            return None
        look = Look(len(finite.current), alpha=1)  # no threshold may replace the paired test
        statistic = "rate" if is_binary(list_levels(*scores), scores.higher) else "mean"
        return ComparisonInput(*scores, None, hypothesis, look, statistic)

    def compute_p_values(self) -> tuple[float, float]:
        """Return the p-values for worse and for better. Without a margin, ranks give the exact tests of rates too."""
        if self.margin and (problem := self.build_mean_problem()):
            means = MeanComparison(problem)
            p_higher, p_lower = means.get_p(Limit(False, self.margin)), means.get_p(Limit(True, -self.margin))
            return (p_higher, p_lower) if self.sign > 0 else (p_lower, p_higher)
        return self._compute_rank_p_values(self.current, self.baseline, self.margin, abs_margin=0)

    def compute_p_spread(self) -> float:
        """Return the two-sided p-value for the distances from the pooled median, exact for any distribution."""
        finite = self.select_finite()
        if not (finite.current.size and finite.baseline.size):
            return 1
        center = np.median(np.append(finite.current, finite.baseline))
        # A shift within the margin changes no distance by more than this.
        abs_margin = self.margin * (1 + RELATIVE_ROUNDING_TOLERANCE) * float(np.abs(finite.baseline).mean())
        distances = np.abs(finite.current - center), np.abs(finite.baseline - center)
        return _combine_p_values(self._compute_rank_p_values(*distances, margin=0, abs_margin=abs_margin))

    def list_outliers(self, has_direction: bool, tolerance: float) -> tuple[Outliers, ...]:
        """Return the worst outliers, and the best ones too unless the arm `has_direction`."""
        finite = self.select_finite()
        if not (finite.current.size and finite.baseline.size):
            return ()
        allowance = self.margin * (1 + RELATIVE_ROUNDING_TOLERANCE) * abs(float(np.median(finite.baseline)))
        groups = []
        for tail in (1,) if has_direction else (1, -1):
            samples = tail * finite.baseline, tail * finite.current
            if outliers := find_outliers(*samples, self.is_paired, max(tolerance, allowance), allowance):
                groups.append(outliers._replace(median=self.sign * tail * outliers.median))
        return tuple(groups)

    def compute_min_p(self) -> float:
        return self.test.compute_min_p(len(self.current), len(self.baseline))

    def _compute_rank_p_values(
        self, current: np.ndarray, baseline: np.ndarray, margin: float, abs_margin: float
    ) -> tuple[float, float]:
        return (
            self.test.compute_p_lower(*build_bound(current, baseline, False, margin, abs_margin)),
            self.test.compute_p_lower(*build_bound(current, baseline, True, -margin, -abs_margin)),
        )


def run_change_test(
    baseline: np.ndarray, current: np.ndarray, same_seeds: bool, margin: float | None, higher_is_better: bool | None
) -> ChangeTestResult:
    """Test whether the losses `current` differ from the losses `baseline`.

    With a `margin`, the change must exceed that fraction of |baseline|. Without one, a change within the default
    tolerance counts as a tie. The losses are negated scores if `higher_is_better`, which is None without a direction.
    """
    has_direction, sign = higher_is_better is not None, -1 if higher_is_better else 1
    pair_count = min(len(baseline), len(current))
    paired_baseline, paired_current = baseline[:pair_count], current[:pair_count]
    if np.array_equal(paired_baseline, paired_current) and (same_seeds or len(baseline) == len(current)):
        return ChangeTestResult(is_identical=True, is_within_tolerance=True, is_paired=same_seeds)

    tolerance = _compute_default_tolerance(baseline) if margin is None else 0
    comparisons = []
    has_changed = None
    if same_seeds:
        has_changed = np.abs(compute_differences(paired_current, paired_baseline)) > tolerance
        if not has_changed.any():
            return ChangeTestResult(is_within_tolerance=True, is_paired=True)
        tied_current = np.where(has_changed, paired_current, paired_baseline)
        comparisons.append(_Comparison(SIGNED_RANK_TEST, tied_current, paired_baseline, margin or 0, sign))
    if not same_seeds or pair_count < BASELINE_RUN_COUNT:
        rounded_current = _round_to_baseline(current, baseline, tolerance)
        comparisons.append(_Comparison(MANN_WHITNEY_TEST, rounded_current, baseline, margin or 0, sign))
    problem = comparisons[0].build_mean_problem()
    statistic = problem.statistic if problem else "shift"
    p_spread = None
    if not has_direction and statistic != "rate":  # a rate determines its spread
        p_spread = _combine_p_values([comparison.compute_p_spread() for comparison in comparisons])
    is_rate_with_margin = statistic == "rate" and margin  # the margin allows more failures than the baseline has
    outliers = () if is_rate_with_margin else comparisons[0].list_outliers(has_direction, tolerance)
    current_diverged, baseline_diverged = np.isinf(current), np.isinf(baseline)
    if current_diverged.any() and baseline_diverged.any():
        indicators = current_diverged.astype(float), baseline_diverged.astype(float)
        comparisons.append(_Comparison(MANN_WHITNEY_TEST, *indicators))

    newly_diverged_count, fails_on_divergence = _check_divergence(current_diverged, baseline_diverged, has_changed)
    p_worse, p_better = zip(*(comparison.compute_p_values() for comparison in comparisons), strict=True)
    return ChangeTestResult(
        p_worse=_combine_p_values(p_worse),
        p_better=_combine_p_values(p_better),
        p_spread=p_spread,
        min_p=_combine_p_values([comparison.compute_min_p() for comparison in comparisons]),
        is_paired=same_seeds,
        statistic=statistic,
        outliers=outliers,
        newly_diverged_count=newly_diverged_count,
        fails_on_divergence=fails_on_divergence,
    )


def compute_alarm_p(result: ChangeTestResult, has_direction: bool) -> float:
    """Return the p-value for a worse arm if it `has_direction`, otherwise the two-sided p-value for any change."""
    if has_direction:
        return result.p_worse
    if result.p_spread is not None and result.is_spread_decisive:
        return result.p_spread / SPREAD_ALPHA_FRACTION
    return result.weigh_shift_p(_combine_p_values([result.p_worse, result.p_better]))


def _combine_p_values(p_values: Sequence[float]) -> float:
    """Return the Bonferroni-adjusted minimum."""
    return min(1, len(p_values) * min(p_values))


def _compute_default_tolerance(baseline: np.ndarray) -> float:
    """Return the largest change on a seed that is ignored. The quartiles keep one outlier from inflating it."""
    finite_values = baseline[np.isfinite(baseline)]
    if not finite_values.size:
        return 0
    lower_quartile, median, upper_quartile = np.quantile(finite_values, [0.25, 0.5, 0.75])
    interquartile_range = upper_quartile - lower_quartile
    rounding_noise = 4 * float(np.spacing(np.float32(min(abs(median), 1e38))))
    if interquartile_range <= rounding_noise:
        return max(RELATIVE_ROUNDING_TOLERANCE * abs(median), ABSOLUTE_ROUNDING_TOLERANCE)
    with np.errstate(over="ignore"):
        standard_deviation = min(finite_values.std(), interquartile_range / _NORMAL_INTERQUARTILE_RANGE)
    return TOLERANCE_IN_STANDARD_DEVIATIONS * standard_deviation


def _round_to_baseline(current: np.ndarray, baseline: np.ndarray, max_tolerance: float) -> np.ndarray:
    """Return `current`, with each value that differs from a baseline value only by rounding replaced by that value."""
    sorted_baseline = np.sort(baseline)
    rounding_tolerances = np.maximum(RELATIVE_ROUNDING_TOLERANCE * np.abs(current), ABSOLUTE_ROUNDING_TOLERANCE)
    tolerances = np.minimum(max_tolerance, rounding_tolerances)
    nearest = sorted_baseline[np.minimum(sorted_baseline.searchsorted(current - tolerances), len(baseline) - 1)]
    return np.where(np.abs(compute_differences(nearest, current)) <= tolerances, nearest, current)


def _check_divergence(
    current_diverged: np.ndarray, baseline_diverged: np.ndarray, has_changed: np.ndarray | None
) -> tuple[int, bool]:
    """Return the number of diverged runs that the baseline does not explain, and whether they fail the gate.

    `has_changed` has one entry for each shared seed, and is None if the seeds differ.
    """
    if not baseline_diverged.any():
        diverged_count = int(current_diverged.sum())
        diverged_on_shared_seed = has_changed is not None and bool(current_diverged[: len(has_changed)].any())
        min_count = min(MIN_DIVERGED_COUNT, len(current_diverged))
        return diverged_count, diverged_on_shared_seed or diverged_count >= min_count
    if has_changed is not None and current_diverged[: len(has_changed)][has_changed].all():
        return int(has_changed.sum()), True  # divergence is the only change
    return 0, False
