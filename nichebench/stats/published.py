"""Prediction intervals that check a published figure against the observed runs. They affect no verdict."""

import math
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from .pairwise_differences import compute_differences
from .t_test import StandardError

COVERAGE = 0.99
MIN_SAMPLE_SIZE = 3


class PredictionInterval(NamedTuple):
    """An interval that contains the mean of further runs with probability `COVERAGE`."""

    low: float
    high: float

    def contains_figure(self, figure: float, tolerance: float) -> bool:
        """Return whether `figure` lies in the interval, or at most `tolerance` outside it."""
        return self.low - tolerance <= figure <= self.high + tolerance


def predict_mean(values: np.ndarray, runs: int) -> PredictionInterval | None:
    """Return Student's prediction interval for the mean of `runs` further runs, or None if `values` are too few.

    Positive values may be skewed, so their interval is widened to include that of their logarithms. Diverged runs are
    omitted, because a finite figure came from runs that did not diverge.
    """
    values = values[np.isfinite(values)]
    interval = _predict_sum_of_means([values], runs)
    if interval is None or not (values > 0).all():
        return interval
    with np.errstate(over="ignore"):
        low, high = np.exp(_predict_sum_of_means([np.log(values)], runs) or (0, 0)).clip(max=np.finfo(float).max)
    return PredictionInterval(min(interval.low, float(low)), max(interval.high, float(high)))


def predict_mean_difference(a: np.ndarray, b: np.ndarray, runs: int, is_paired: bool) -> PredictionInterval | None:
    """Return the prediction interval for the mean of `a - b` over `runs` further runs, without diverged runs."""
    if is_paired:
        return _predict_sum_of_means([compute_differences(a, b)[np.isfinite(a) & np.isfinite(b)]], runs)
    return _predict_sum_of_means([a[np.isfinite(a)], -b[np.isfinite(b)]], runs)


def infer_rounding_error(figure: float) -> float:
    """Return half a unit in the last digit of `figure`.

    A float keeps no trailing zero, so `figure` is assumed to have at least two significant digits.
    """
    decimal = Decimal(repr(figure))
    return 10.0 ** min(int(decimal.as_tuple().exponent), decimal.adjusted() - 1) / 2


def _predict_sum_of_means(samples: list[np.ndarray], runs: int) -> PredictionInterval | None:
    """Return the prediction interval for the sum of independent samples' means over `runs` further runs."""
    min_size = min(map(len, samples))
    if min_size < MIN_SAMPLE_SIZE:
        return None
    with np.errstate(over="ignore"):
        center = sum(float(sample.mean()) for sample in samples)
        variance = sum(float(sample.var(ddof=1)) * (1 / runs + 1 / len(sample)) for sample in samples)
    standard_error = StandardError(math.sqrt(variance), degrees_of_freedom=min_size - 1)
    half_width = standard_error.compute_half_width((1 + COVERAGE) / 2)
    return PredictionInterval(center - half_width, center + half_width) if math.isfinite(center + half_width) else None
