"""Detects a few runs that are far worse than all others, to which a rank test is nearly blind.

The outliers are found in the pooled samples. If nothing has changed, they are as likely to be the baseline's, which
gives the exact probability that all of them are current runs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

MIN_OUTLIER_COUNT = 4
MIN_GAP_FRACTION = 0.5  # of the range of all lower values
MAX_COLLAPSE_P = 0.5**MIN_OUTLIER_COUNT
COLLAPSE_ALPHA = 0.01


class Outliers(NamedTuple):
    """The runs beyond a gap in the pooled samples. A seed that is beyond it in both samples does not count.

    Attributes:
        run_count: The number of these runs.
        median: Their median.
        is_collapse: Whether none of them is the baseline's.
        p: The probability of a collapse if nothing has changed.
    """

    run_count: int
    median: float
    is_collapse: bool
    p: float


def find_outliers(
    baseline: np.ndarray, current: np.ndarray, is_paired: bool, min_gap: float, min_mean_increase: float
) -> Outliers | None:
    """Return the smallest group of high outliers that could be a collapse, or None. All values must be finite."""
    from scipy.stats import hypergeom

    pooled = np.sort(np.append(baseline, current))
    levels = np.unique(pooled)
    with np.errstate(over="ignore"):
        gaps = np.diff(levels)
        is_wide = gaps > np.maximum(min_gap, MIN_GAP_FRACTION * (levels[:-1] - levels[:1]))
    is_wide &= levels[:-1] >= pooled[(len(pooled) - 1) // 2]  # outliers are at most half of the runs
    for index in np.flatnonzero(is_wide)[::-1]:
        in_baseline, in_current = baseline > levels[index], current > levels[index]
        if is_paired:
            in_baseline, in_current = in_baseline & ~in_current, in_current & ~in_baseline
        values = np.append(baseline[in_baseline], current[in_current])
        count = len(values)
        if count < MIN_OUTLIER_COUNT or gaps[index] * count <= min_mean_increase * len(current):
            continue
        p = 0.5**count if is_paired else float(hypergeom.pmf(count, len(pooled), len(current), count))
        if p <= MAX_COLLAPSE_P:
            return Outliers(count, float(np.median(values)), not in_baseline.any(), p)
    return None


def is_collapse_significant(collapse: Outliers, unchanged_outliers: Sequence[Outliers]) -> bool:
    """Return whether `collapse` is an alarm, given the session's outliers that also occur in a baseline.

    It is if it passes Bonferroni's correction for discrete tests. Four runs of 20 never do, so it also is if the other
    arms have almost no chance of a collapse. That is a false alarm in at most about 2.5% of sessions: an arm must have
    enough outliers, all of them in the current sample, while no other arm has such outliers.
    """
    p_values = [outliers.p for outliers in unchanged_outliers]
    corrected_p = collapse.p + sum(p for p in p_values if p <= collapse.p)
    return min(corrected_p, sum(p_values)) <= COLLAPSE_ALPHA
