"""Aggregate metrics of an algorithm over tasks (Agarwal et al. 2021). Tasks weigh alike, whatever their run counts.

Higher scores are better, and a diverged run is -inf. The intervals are t intervals on each run's influence, because a
bootstrap within tasks of n runs underestimates the variance by a factor of (n - 1) / n.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .ties import compute_rounding_tolerances, merge_ties

MIN_RUN_COUNT = 30  # an interval needs this many runs in all, or else MIN_RUNS_PER_TASK
MIN_RUNS_PER_TASK = 8
EXCESS_KURTOSIS = 6  # that of the exponential distribution, which the degrees of freedom allow for
SEED_EFFECT_ALPHA = 0.1  # of the F test for seeds that move all tasks alike
MIN_TESTED_SEED_COUNT = 6  # with fewer shared seeds, that test has too little power, and their effect is assumed


class Estimate(NamedTuple):
    """A point estimate and its 95% confidence interval, which is NaN if the runs cannot give one."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Scores:
    """One algorithm's runs, task after task. `seeds` holds an integer for each run, equal for equal seeds."""

    values: np.ndarray
    run_counts: np.ndarray
    seeds: np.ndarray

    @classmethod
    def from_tasks(cls, tasks: Sequence[np.ndarray]) -> Self:
        """Return the scores of independent runs, given an array for each task."""
        values = np.concatenate(tasks)
        return cls(values, np.array(list(map(len, tasks))), np.arange(len(values)))

    @cached_property
    def task_indices(self) -> np.ndarray:
        return np.arange(len(self.run_counts)).repeat(self.run_counts)

    @cached_property
    def weights(self) -> np.ndarray:
        return 1 / (len(self.run_counts) * self.run_counts[self.task_indices])

    @property
    def allows_interval(self) -> bool:
        """Whether the runs are enough for an interval that keeps its level on skewed scores."""
        return bool(self.run_counts.min() >= (2 if len(self.values) >= MIN_RUN_COUNT else MIN_RUNS_PER_TASK))

    def reduce_tasks(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Reduce `values`, whose last axis has an entry for each run, to an entry for each task."""
        return operation.reduceat(values, self.run_counts.cumsum() - self.run_counts, axis=-1)

    def average_tasks(self, values: np.ndarray) -> np.ndarray:
        """Return each task's mean of `values`."""
        return self.reduce_tasks(np.add, values / self.run_counts[self.task_indices])


def estimate_interquartile_mean(scores: Scores) -> Estimate:
    """Return the weighted mean of the middle half of all runs. With equal run counts, it is SciPy's `trim_mean`."""
    order = np.argsort(scores.values, kind="stable")
    trimmed_fraction = len(order) // 4 / len(order)
    cumulative_weights = scores.weights[order].cumsum().clip(trimmed_fraction, 1 - trimmed_fraction)
    weights = np.diff(cumulative_weights, prepend=trimmed_fraction)
    is_included = weights > 1e-10  # the sum's rounding must not give a trimmed infinity a weight
    middle_half = scores.values[order][is_included]
    value = float(np.average(middle_half, weights=weights[is_included]))
    if not math.isfinite(value):
        return Estimate(value, math.nan, math.nan)
    influences = (scores.values.clip(middle_half[0], middle_half[-1]) - value) / (1 - 2 * trimmed_fraction)
    scale = float(np.abs(influences).max()) or 1  # keeps the squares finite
    half_width = scale * float(_compute_half_width([scores], influences / scale))
    # Runs that do not vary within any task say nothing about the uncertainty.
    return Estimate(value, *(value + sign * half_width if half_width > 1e-12 * scale else math.nan for sign in (-1, 1)))


def compute_mean(scores: Scores) -> float:
    """Return the mean of the tasks' means."""
    return float((scores.values * scores.weights).sum())


def compute_median(scores: Scores) -> float:
    """Return the median of the tasks' means."""
    return float(np.median(scores.average_tasks(scores.values)))


def compute_optimality_gap(scores: Scores, optimum: float) -> float:
    """Return the mean amount by which a run falls short of `optimum`."""
    return float(((optimum - scores.values).clip(0) * scores.weights).sum())


def estimate_improvement_probability(a: Scores, b: Scores) -> Estimate:
    """Return the probability that a run of `a` exceeds one of `b` on the same task. Ties count as half."""
    values = np.concatenate([a.values, b.values])
    levels = np.unique(merge_ties(values, compute_rounding_tolerances(values)), return_inverse=True)[1]
    # These keys sort by task and then by value, so one search serves all tasks.
    keys_a, keys_b = np.split(np.append(a.task_indices, b.task_indices) * len(values) + levels, [len(a.values)])
    placements_a = _compute_placements(keys_a, a, keys_b, b)
    placements_b = _compute_placements(keys_b, b, keys_a, a)
    value = round(float(placements_a @ a.weights), 12)
    half_width = _compute_half_width([a, b], np.append(placements_a, -placements_b), is_fraction=True)
    return Estimate(value, *np.clip([value - half_width, value + half_width], 0, 1).tolist())


def compute_performance_profile(scores: Scores, thresholds: np.ndarray) -> np.ndarray:
    """Return the fraction of runs above each threshold, averaged over the tasks.

    The shape is (3, len(thresholds)): the fractions, then the limits of their pointwise 95% intervals.
    """
    batches = []
    for batch in np.array_split(thresholds, min(len(thresholds), 1 + len(thresholds) * len(scores.values) // 10**6)):
        is_above = (scores.values > batch[:, None]).astype(float)
        fractions = (is_above * scores.weights).sum(axis=1)
        half_width = _compute_half_width([scores], is_above, is_fraction=True)
        batches.append([fractions, fractions - half_width, fractions + half_width])
    return np.concatenate(batches, axis=1).clip(0, 1)


def _compute_placements(keys: np.ndarray, scores: Scores, other_keys: np.ndarray, other: Scores) -> np.ndarray:
    """Return, for each run of `scores`, the fraction of the runs of `other` on its task that lie below it."""
    sorted_keys = np.sort(other_keys)
    positions = (sorted_keys.searchsorted(keys, "left") + sorted_keys.searchsorted(keys, "right")) / 2
    offsets = other.run_counts.cumsum() - other.run_counts
    return (positions - offsets[scores.task_indices]) / other.run_counts[scores.task_indices]


def _compute_half_width(samples: Sequence[Scores], influences: np.ndarray, is_fraction: bool = False) -> np.ndarray:
    """Return the half-width of a 95% interval for the weighted sum of `influences` over their last axis, or NaN.

    That axis has an entry for each run of `samples`.
    """
    from scipy.special import fdtri, stdtrit

    if not all(sample.allows_interval for sample in samples):
        return np.full(influences.shape[:-1], np.nan)
    counts = np.concatenate([sample.run_counts for sample in samples])
    seeds = np.concatenate([sample.seeds for sample in samples])
    weights = np.concatenate([sample.weights for sample in samples])
    strata = Scores(influences, counts, seeds)
    residuals = (influences - strata.average_tasks(influences)[..., strata.task_indices]) * weights
    variances = strata.reduce_tasks(np.add, residuals**2) * counts / (counts - 1)
    variance = variances.sum(axis=-1)
    if is_fraction:
        # Two runs of a kind that was not observed, as in Agresti and Coull's interval, keep it from collapsing.
        half_width = stdtrit((counts - 1).sum(), 0.975) * np.sqrt(variance + 2 * weights.max() ** 2)
    else:
        # Satterthwaite's degrees of freedom, from the variance of each task's variance.
        reciprocal = (variances**2 * (1 / (counts - 1) + EXCESS_KURTOSIS / (2 * counts))).sum() / (variance**2 or 1)
        half_width = stdtrit(1 / min(reciprocal or 1, 1 / 2), 0.975) * np.sqrt(variance)

    seed_counts = np.unique(seeds, return_counts=True)[1]
    if seed_counts.max() <= len(samples):  # the tasks share no seeds
        return np.asarray(half_width)
    by_seed = Scores(influences, seed_counts, seeds)
    totals = by_seed.reduce_tasks(np.add, residuals[..., np.argsort(seeds, kind="stable")])
    seed_degrees = len(seed_counts) - 1
    seed_variance = (totals**2).sum(axis=-1) * len(seed_counts) / seed_degrees
    has_seed_effect = seed_variance > variance * fdtri(seed_degrees, (counts - 1).sum(), 1 - SEED_EFFECT_ALPHA)
    has_seed_effect |= len(seed_counts) < MIN_TESTED_SEED_COUNT
    return np.maximum(half_width, has_seed_effect * stdtrit(seed_degrees, 0.975) * np.sqrt(seed_variance))
