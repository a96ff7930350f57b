"""Descriptive statistics of one sample: its average, and the quartiles of its values and curves."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ..core.sample import AnySample, MultiTaskSample, Sample, Value, fill_diverged

Average = Literal["mean", "median", "rate"]


def compute_median(sample: AnySample) -> float:
    """Return the median, with a diverged run as the worst value."""
    values = np.sort(sample.to_array(), axis=None)  # np.median is far slower on a few runs, and can overflow
    low, high = float(values[(len(values) - 1) // 2]), float(values[len(values) // 2])
    return low if low == high else low / 2 + high / 2


def compute_average(sample: AnySample, average: Average) -> float:
    """Return the average, with a diverged run as the worst value. Tasks weigh alike in a mean and in a rate."""
    if average == "median":
        return compute_median(sample)
    if isinstance(sample, MultiTaskSample):
        return float(np.mean([compute_average(part, average) for part in sample.parts]))
    values = sample.to_array()
    return float(np.mean(np.nan_to_num(values, posinf=1, neginf=0) if average == "rate" else values))


def compute_finite_median(values: Sequence[Value]) -> float:
    """Return the median of the runs that did not diverge, or NaN if there are none."""
    finite_values = [value for value in values if value is not None]
    return float(np.median(finite_values)) if finite_values else np.nan


def compute_quartiles(sample: AnySample) -> tuple[float, float]:
    """Return the first and the third quartile, as order statistics."""
    sorted_values = np.sort(sample.to_array())
    index = len(sorted_values) // 4
    return float(sorted_values[index]), float(sorted_values[-1 - index])


def is_curve_maximized(sample: Sample) -> bool:
    """Return whether higher is better on the curves. Curves of anything but the measure are losses."""
    return bool(sample.direction.higher_is_better) and sample.curve_label == sample.measure


def compute_curve_quartiles(sample: Sample, by_evaluations: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the longest run's x values, and the three quartiles at each, with shape (3, len(x)).

    A run counts as the worst value from the point at which it diverges.
    """
    x_by_group = [np.array(group.evaluations if by_evaluations else group.steps) for group in sample.curves]
    x = max(x_by_group, key=lambda group_x: group_x[-1])
    curves = [
        np.interp(x, group_x, np.array(values, float))
        for group_x, group in zip(x_by_group, sample.curves, strict=True)
        for values in group.values
    ]
    sorted_curves = np.sort(fill_diverged(curves, is_curve_maximized(sample)), axis=0)
    index = (len(curves) - 1) // 4
    return x, np.stack([sorted_curves[index], np.median(sorted_curves, axis=0), sorted_curves[-1 - index]])
