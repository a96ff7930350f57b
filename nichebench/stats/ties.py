"""Detection of ties between values that differ only by floating-point rounding."""

import numpy as np


def compute_rounding_tolerances(values: np.ndarray) -> np.ndarray:
    """Return a bound on each value's rounding error.

    A non-integer that float32 represents exactly may have been computed in float32, and gets that type's spacing.
    """
    with np.errstate(all="ignore"):
        magnitudes = np.where(np.isfinite(values), np.abs(values), 0)
        float32_magnitudes = magnitudes.astype(np.float32)
        is_float32 = (float32_magnitudes == magnitudes) & (magnitudes % 1 != 0)
        return np.where(is_float32, np.spacing(float32_magnitudes), 2 * np.spacing(magnitudes))


def merge_ties(values: np.ndarray, tolerances: np.ndarray, strata: np.ndarray | None = None) -> np.ndarray:
    """Return `values`, with each group of neighbors whose tolerances overlap set to the group's minimum.

    Values with different entries in `strata` are never merged.
    """
    order = np.argsort(values, kind="stable") if strata is None else np.lexsort((values, strata))
    sorted_values, sorted_tolerances = values[order], tolerances[order]
    with np.errstate(invalid="ignore", over="ignore"):
        is_separated = np.diff(sorted_values) > sorted_tolerances[1:] + sorted_tolerances[:-1]
    if strata is not None:
        is_separated |= np.diff(strata[order]) != 0
    is_group_start = np.concatenate([[True], is_separated])
    merged = np.empty(len(values))
    merged[order] = sorted_values[is_group_start][np.cumsum(is_group_start) - 1]
    return merged
