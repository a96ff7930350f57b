"""Checks that samples are well scaled enough for the piecewise and planar kernels.

Those kernels bound cells by boxes and subtract cumulative sums, so a sample's rounding error is that of the largest
sample near it. A sentinel such as -9999 would destroy its neighbors' precision, so such data uses the dense kernels.
"""

import numpy as np

MAX_MAGNITUDE_RATIO = 2048  # loses at most 11 of float32's 24 bits


def has_well_scaled_inputs(x: np.ndarray) -> bool:
    """Return whether each column's largest magnitude is within MAX_MAGNITUDE_RATIO of its first percentile."""
    return _is_within_ratio(x, quantile=0.01)


def has_well_scaled_targets(y: np.ndarray) -> bool:
    """Return whether each column's largest magnitude is within MAX_MAGNITUDE_RATIO of its median.

    The median is the reference because a target near zero still has a residual of typical magnitude.
    """
    return _is_within_ratio(y, quantile=0.5)


def _is_within_ratio(values: np.ndarray, quantile: float) -> bool:
    for column in values.T:
        magnitudes = np.unique(np.abs(column[column != 0]))  # a sentinel counts once, however frequent it is
        if not len(magnitudes):
            continue
        reference = float(magnitudes[int(quantile * (len(magnitudes) - 1))])
        if not magnitudes[-1] <= MAX_MAGNITUDE_RATIO * reference:
            return False
    return True
