"""Checks that withhold a verdict which unequal variance may have caused.

Rank tests assume that the arms differ by a shift alone. These checks never grant a verdict, so they cannot raise an
error rate.
"""

import warnings

import numpy as np

from .boundary import Look
from .hypothesis import Bound
from .ranks import MANN_WHITNEY_TEST, SIGN_TEST, SIGNED_RANK_TEST, RankTest
from .strata import StratifiedTest
from .t_test import compute_welch_error

MAX_STANDARD_DEVIATION_RATIO = 1.7  # up to which the rank tests keep their significance level
SIGN_TEST_ALPHA_FRACTION = 0.8  # of the overall alpha, for the sign test at any look


def is_robust_to_unequal_variance(bound: Bound, test: RankTest, look: Look) -> bool:
    """Return whether `bound`, which is significant by `test`, also holds by a test that allows unequal variance."""
    if isinstance(test, StratifiedTest):
        return _is_robust_over_tasks(bound, test, look)
    if test is SIGNED_RANK_TEST:
        # A skewed arm with a large variance can have the larger signed ranks although only half of its signs agree.
        return _has_similar_variances(bound) or _passes_sign_test(bound, look)
    if test is not MANN_WHITNEY_TEST:
        return True
    if bound.lower.max() < bound.higher.min():
        # All n runs of an arm with a far larger variance lie on one side of the other arm with probability 2^-n.
        separation_probability = 0.5 ** min(len(bound.lower), len(bound.higher))
        return look.is_last or separation_probability <= look.alpha or _compute_welch_p(bound) <= look.alpha
    return _has_similar_variances(bound) or _compute_brunner_munzel_p(bound) <= look.alpha


def to_log_scale(*samples: np.ndarray) -> list[np.ndarray]:
    """Return the samples' order-preserving logarithms if all finite values have one sign, otherwise the samples."""
    finite_values = np.concatenate([sample[np.isfinite(sample)] for sample in samples])
    if not ((finite_values > 0).all() or (finite_values < 0).all()):
        return list(samples)
    return [np.where(np.isfinite(sample), np.sign(sample) * np.log(np.abs(sample)), sample) for sample in samples]


def _is_robust_over_tasks(bound: Bound, test: StratifiedTest, look: Look) -> bool:
    if test.base_test is not SIGNED_RANK_TEST or _passes_sign_test(bound, look):
        return True
    is_similar = [_has_similar_variances(Bound(*task)) for task in test.layout.split_samples(*bound)]
    return bool(np.mean(is_similar) >= 0.5)


def _passes_sign_test(bound: Bound, look: Look) -> bool:
    return SIGN_TEST.compute_p_lower(*bound) <= max(SIGN_TEST_ALPHA_FRACTION * look.overall_alpha, look.alpha)


def _has_similar_variances(bound: Bound) -> bool:
    """Return whether the standard deviations are within `MAX_STANDARD_DEVIATION_RATIO`, or either is undefined.

    An arm that diverges more often has the larger variance.
    """
    finite_samples = [sample[np.isfinite(sample)] for sample in bound]
    if np.isinf(bound.lower).mean() != np.isinf(bound.higher).mean():
        return False
    with np.errstate(all="ignore"):
        smaller, larger = sorted(sample.std(ddof=1) if len(sample) > 1 else np.nan for sample in finite_samples)
    return not larger > MAX_STANDARD_DEVIATION_RATIO * smaller


def _compute_welch_p(bound: Bound) -> float:
    """Return Welch's p-value for two completely separated samples, or 0 if there is no variance to estimate.

    A diverged run counts as its arm's worst finite value.
    """
    samples = to_log_scale(*bound)
    finite_samples = [sample[np.isfinite(sample)] for sample in samples]
    if min(map(len, finite_samples)) < 2:
        return 0
    lower, higher = (
        sample.clip(finite.min(), finite.max()) for sample, finite in zip(samples, finite_samples, strict=True)
    )
    lower_variance = lower.var(ddof=1) / len(lower)
    higher_variance = higher.var(ddof=1) / len(higher)
    if not (lower_variance or higher_variance):
        return 0
    standard_error = compute_welch_error(lower_variance, len(lower), higher_variance, len(higher))
    return standard_error.compute_p_lower(lower.mean() - higher.mean())


def _compute_brunner_munzel_p(bound: Bound) -> float:
    from scipy.stats import brunnermunzel

    with warnings.catch_warnings(action="ignore"):
        return float(np.nan_to_num(brunnermunzel(*bound, alternative="less").pvalue))
