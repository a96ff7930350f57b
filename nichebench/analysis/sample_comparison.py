"""Compares one sample with one sample of a baseline."""

import numpy as np

from ..core.direction import Direction
from ..core.sample import Sample, Value, fill_diverged, to_values
from ..stats import regression_test
from ..stats.regression_test import ChangeTestResult
from . import descriptive


def compare_samples(baseline: Sample, current: Sample, margin: float | None = None) -> ChangeTestResult:
    """Test whether `current` differs from `baseline`, in the direction of `current`. Equal seeds pair the test."""
    has_same_first_seed = current.first_seed is not None and baseline.first_seed == current.first_seed
    has_same_seed_labels = bool(current.seed_labels) and baseline.seed_labels == current.seed_labels
    return regression_test.run_change_test(
        _to_losses(baseline.values, current.direction),
        _to_losses(current.values, current.direction),
        has_same_first_seed or has_same_seed_labels,
        margin,
        current.direction.higher_is_better if current.direction.is_declared else None,
    )


def are_comparable(baseline: Sample, current: Sample) -> bool:
    """Return whether the samples agree in their declared direction, measure and pool size."""
    is_reversed = {baseline.direction, current.direction} == {Direction.MINIMIZE, Direction.MAXIMIZE}
    has_other_measure = baseline.measure != current.measure and "<lambda>" not in (baseline.measure, current.measure)
    return not is_reversed and not has_other_measure and baseline.pool == current.pool


def compute_median(values: list[Value], direction: Direction) -> Value:
    """Return the median with diverged runs as the worst values, or None if it is not finite."""
    return to_values([descriptive.compute_median(Sample("", values, direction=direction))])[0]


def compute_moments(sample: Sample) -> list[Value]:
    """Return the mean and the standard deviation of the finite values, of which there must be one."""
    values = np.array([value for value in sample.values if value is not None])
    with np.errstate(over="ignore", invalid="ignore"):
        return to_values([values.mean(), values.std(ddof=min(1, len(values) - 1))])


def _to_losses(values: list[Value], direction: Direction) -> np.ndarray:
    """Return `values` with +inf for a diverged run, negated if higher is declared to be better."""
    if direction is Direction.MAXIMIZE:
        return -fill_diverged(values, higher_is_better=True)
    return fill_diverged(values, higher_is_better=False)
