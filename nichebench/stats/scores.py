"""Chooses the statistic that suits the scores: ranks cannot see a rate, nor a margin between heavily tied values."""

import math
from collections import Counter
from typing import Literal

import numpy as np

from .hypothesis import Hypothesis
from .layout import TaskLayout, split_replicates

StatisticName = Literal["shift", "mean", "rate"]

MIN_TIE_PROBABILITY = 0.1  # for two runs of an arm, as on a scale of up to ten levels
MIN_TIED_PAIR_FRACTION = 0.5


def select_statistic(a: np.ndarray, b: np.ndarray, layout: TaskLayout | None, hypothesis: Hypothesis) -> StatisticName:
    """Return the statistic on which `hypothesis` is judged. Values that differ by rounding must already be equal."""
    tasks = split_replicates(a, b, layout)
    levels = list_levels(a, b)
    if hypothesis.has_differences and find_known_scale(levels, b, hypothesis):
        return "mean"  # a difference of rates
    if len(levels) == len(a) + (len(b) if b.ndim else 0) > 2 and not hypothesis.published:
        return hypothesis.statistic  # no ties
    is_tied = are_heavily_tied(tasks)
    if is_binary(levels, b):
        return "rate"
    requested = "mean" if hypothesis.published else hypothesis.statistic
    if b.ndim and all(len(np.unique(sample)) == 1 for task in tasks for sample in task):
        return requested  # two constants have no scale
    if len(levels) == 2 and is_tied and np.isfinite(np.append(a, b)).all():
        return "mean" if hypothesis.has_differences else "rate"
    if requested == "mean":
        return "mean"
    has_margin = hypothesis.region.has_margin or hypothesis.negligible is not None
    has_number = all(_is_number(a, b) or _is_number(b, a) for a, b in tasks)
    if is_tied and (has_margin or has_number):
        return "mean"
    return "mean" if has_margin and are_pairs_mostly_tied(a, b, hypothesis) else "shift"


def list_levels(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the distinct finite values of the runs, in ascending order. A constant `b` is not a run."""
    values = np.concatenate([a, b]) if b.ndim else a
    return np.unique(values[np.isfinite(values)])


def is_binary(levels: np.ndarray, b: np.ndarray) -> bool:
    """Return whether the scores are passes and failures. A constant `b` outside [0, 1] shows that there are others."""
    return bool(b.ndim or 0 <= b <= 1) and 0 < len(levels) <= 2 and set(levels.tolist()) <= {0, 1}


def find_known_scale(levels: np.ndarray, b: np.ndarray, hypothesis: Hypothesis) -> tuple[int, int] | None:
    """Return the lowest and highest possible score, if the scores are passes and failures or differences of those."""
    if hypothesis.has_differences:
        return (-1, 1) if is_binary(np.unique(np.abs(levels)), np.abs(b)) else None
    return (0, 1) if is_binary(levels, b) else None


def are_heavily_tied(tasks: list[tuple[np.ndarray, np.ndarray]]) -> bool:
    """Return whether both sides often repeat a finite value within a task."""
    probabilities = [min(_estimate_tie_probability(sample) for sample in task if sample.ndim) for task in tasks]
    return bool(np.median(probabilities) >= MIN_TIE_PROBABILITY)


def are_pairs_mostly_tied(a: np.ndarray, b: np.ndarray, hypothesis: Hypothesis) -> bool:
    return hypothesis.design == "paired" and bool(((a == b) & np.isfinite(a)).mean() >= MIN_TIED_PAIR_FRACTION)


def _is_number(sample: np.ndarray, other: np.ndarray) -> bool:
    """Return whether `sample` is a constant, or repeats one value that is not a level of `other`."""
    return not sample.ndim or (len(np.unique(sample)) == 1 and sample[0] not in other)


def _estimate_tie_probability(sample: np.ndarray) -> float:
    counts = Counter(filter(math.isfinite, sample.tolist())).values()
    size = sum(counts)
    return sum(count * (count - 1) for count in counts) / (size * (size - 1)) if size > 1 else 0
