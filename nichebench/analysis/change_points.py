"""Detects changes between consecutive entries in an arm's history."""

import statistics
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..core.sample import Sample
from ..stats import regression_test
from ..stats.pairwise_differences import compute_differences
from ..stats.ranks import estimate_probability_lower
from .sample_comparison import compare_samples

CHANGE_ALPHA = 0.01


def classify_change(before: Sample, after: Sample) -> str:
    """Return "worse", "better", "changed" if `after` has no direction, or "" without a significant change."""
    has_direction, result = after.direction.is_declared, compare_samples(before, after)
    if result.fails_on_divergence:
        return "worse"
    if regression_test.compute_alarm_p(result, has_direction) <= CHANGE_ALPHA:
        return "worse" if has_direction else "changed"
    return "better" if has_direction and result.p_better <= CHANGE_ALPHA else ""


def find_largest_changes(samples: Sequence[Sample], count: int) -> list[int]:
    """Return the indices of the `count` samples that differ most from their predecessor, without testing any.

    They are ordered by the rank statistic, and then by the shift of the median.
    """
    arrays = [sample.to_array() for sample in samples]
    separations = [
        _compute_separation(*pair, is_paired=after.first_seed is not None and before.first_seed == after.first_seed)
        for (before, after), pair in zip(pairwise(samples), pairwise(arrays), strict=True)
    ]
    medians = np.array([statistics.median(array.tolist()) for array in arrays])
    shifts = np.abs(compute_differences(medians[1:], medians[:-1]))
    return [int(index) + 1 for index in np.lexsort((shifts, np.round(separations, 9)))[::-1][:count]]


def _compute_separation(before: np.ndarray, after: np.ndarray, is_paired: bool) -> float:
    """Return the rank-sum statistic, or if `is_paired` the signed-rank statistic, scaled from 0 (no change) to 1/2."""
    if is_paired:
        after = compute_differences(after[: len(before)], before[: len(after)])
        before = -after
    return abs(estimate_probability_lower(before, after) - 0.5)
