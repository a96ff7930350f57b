"""Ranks algorithms on each task, and aggregates their scores over tasks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..core.sample import MultiTaskSample, Sample
from ..stats import aggregates, task_ranks
from ..stats.aggregates import Scores
from ..stats.ties import compute_rounding_tolerances, merge_ties
from .descriptive import compute_median
from .pairing import list_seeds

MAX_THRESHOLD_COUNT = 200  # of a performance profile
MAX_FRACTION_BEYOND_OPTIMUM = 0.9  # if more runs beat the default optimum, the scores have another scale


class RankedSample(NamedTuple):
    sample: Sample
    rank: int
    median: float


class Aggregate(NamedTuple):
    """One algorithm's results over all tasks. `low` and `high` are the interquartile mean's 95% interval."""

    name: str
    mean_rank: float
    interquartile_mean: float
    low: float
    high: float
    mean: float
    diverged_count: int
    median: float
    optimality_gap: float


class PerformanceProfiles(NamedTuple):
    """The fraction of each algorithm's runs that beat each threshold."""

    thresholds: np.ndarray
    fractions: dict[str, np.ndarray]  # shape (3, thresholds): the estimate, then the ends of its 95% band
    higher_is_better: bool


@dataclass(frozen=True)
class MultiTaskRanking:
    """The algorithms' results on the tasks that all have, in order of mean rank."""

    task_count: int
    omitted_tasks: list[str]
    algorithms: list[Aggregate]
    profiles: PerformanceProfiles
    friedman_p: float
    optimum: float  # of the optimality gap; NaN if it is unknown


def compute_sort_key(sample: Sample) -> float:
    """Return the median, negated if higher is better, so that the best sample sorts first."""
    median = compute_median(sample)
    return -median if sample.direction.higher_is_better else median


def assign_ranks(sorted_samples: Sequence[Sample]) -> list[RankedSample]:
    """Return the rank of each sample, given the best first. Medians that differ only by rounding share a rank."""
    medians = np.array(list(map(compute_median, sorted_samples)))
    middle_runs = [np.sort(s.to_array())[(len(s.values) - 1) // 2 : len(s.values) // 2 + 1] for s in sorted_samples]
    merged = merge_ties(medians, np.array([compute_rounding_tolerances(runs).mean() for runs in middle_runs])).tolist()
    return [
        RankedSample(sample, merged.index(merged_median) + 1, median)
        for sample, merged_median, median in zip(sorted_samples, merged, medians.tolist(), strict=True)
    ]


def group_by_algorithm(tasks: dict[str, list[Sample]]) -> dict[str, MultiTaskSample]:
    """Return each algorithm's sample on all of its tasks, without curves and settings."""
    parts: dict[str, list[Sample]] = {}
    for task, samples in tasks.items():
        for sample in samples:
            parts.setdefault(sample.name, []).append(replace(sample, task=task, curves=[], settings={}))
    return {name: MultiTaskSample(name, tuple(samples)) for name, samples in parts.items()}


def select_common_tasks(samples: Sequence[MultiTaskSample]) -> list[MultiTaskSample]:
    """Return the samples on the tasks that all of them have."""
    tasks = set.intersection(*({part.task for part in sample.parts} for sample in samples))
    return [replace(sample, parts=tuple(part for part in sample.parts if part.task in tasks)) for sample in samples]


def to_scores(samples: Sequence[MultiTaskSample]) -> list[Scores]:
    """Return the samples' values, negated if lower is better. A run without a known seed gets one of its own."""
    indices_by_seed: dict[object, int] = {}
    return [
        Scores(
            sample.to_array() * (1 if sample.direction.higher_is_better else -1),
            np.array([len(part.values) for part in sample.parts]),
            np.array(
                [
                    indices_by_seed.setdefault(seed, len(indices_by_seed))
                    for part in sample.parts
                    for seed in list_seeds(part, False)
                ]
            ),
        )
        for sample in samples
    ]


def rank_over_tasks(tasks: dict[str, list[Sample]], normalize: bool, optimum: float | None) -> MultiTaskRanking:
    """Rank and aggregate the algorithms. `normalize` maps each task's values to [0, 1] for the aggregates.

    Raises:
        ValueError: If no task has runs of every algorithm.
    """
    samples = select_common_tasks(list(group_by_algorithm(tasks).values()))
    common_tasks = {part.task for part in samples[0].parts}
    if not common_tasks:
        names = ", ".join(sample.name for sample in samples)
        raise ValueError(f"no task has runs of all of {names}, so they cannot be ranked together")
    scores = to_scores(samples)
    mean_ranks, friedman_p = task_ranks.rank_algorithms(scores)
    scores = _merge_rounding_ties(scores)
    sign = 1 if normalize or samples[0].direction.higher_is_better else -1
    if normalize:
        scores = _normalize_scores(scores)
    if optimum is None:
        optimum = _select_default_optimum(scores, sign)
    order = np.argsort(mean_ranks, kind="stable").tolist()
    thresholds = _select_thresholds(scores)
    fractions = {samples[i].name: aggregates.compute_performance_profile(scores[i], thresholds) for i in order}
    return MultiTaskRanking(
        task_count=len(common_tasks),
        omitted_tasks=[task for task in tasks if task not in common_tasks],
        algorithms=[_aggregate_scores(samples[i], mean_ranks[i], scores[i], sign, optimum) for i in order],
        profiles=PerformanceProfiles(sign * thresholds, fractions, higher_is_better=sign > 0),
        friedman_p=friedman_p,
        optimum=optimum,
    )


def _merge_rounding_ties(algorithms: list[Scores]) -> list[Scores]:
    values = _pool_values(algorithms)
    offsets = np.cumsum([len(scores.values) for scores in algorithms])[:-1]
    merged = np.split(merge_ties(values, compute_rounding_tolerances(values)), offsets)
    return [replace(scores, values=values) for scores, values in zip(algorithms, merged, strict=True)]


def _normalize_scores(algorithms: list[Scores]) -> list[Scores]:
    """Map each task's worst run, and any diverged run, to 0, and its best run to 1."""
    worst, best = task_ranks.compute_finite_ranges(algorithms)
    spans = np.where(best > worst, best - worst, 1)
    return [
        replace(scores, values=((scores.values - worst[scores.task_indices]) / spans[scores.task_indices]).clip(0))
        for scores in algorithms
    ]


def _select_default_optimum(algorithms: list[Scores], sign: int) -> float:
    """Return 1 for a score and 0 for a loss, or NaN if nearly all runs beat that."""
    optimum = 1.0 if sign > 0 else 0.0
    return math.nan if (_pool_values(algorithms) > optimum).mean() > MAX_FRACTION_BEYOND_OPTIMUM else optimum


def _aggregate_scores(
    sample: MultiTaskSample, mean_rank: float, scores: Scores, sign: int, optimum: float
) -> Aggregate:
    """Return the aggregate of `scores`, which `sign` converts back to the metric's units."""
    estimate, low, high = (sign * value + 0.0 for value in aggregates.estimate_interquartile_mean(scores))
    if sign < 0:
        low, high = high, low
    return Aggregate(
        name=sample.name,
        mean_rank=mean_rank,
        interquartile_mean=estimate,
        low=low,
        high=high,
        mean=sign * aggregates.compute_mean(scores) + 0.0,
        diverged_count=sample.values.count(None),
        median=sign * aggregates.compute_median(scores) + 0.0,
        optimality_gap=aggregates.compute_optimality_gap(scores, sign * optimum),
    )


def _select_thresholds(algorithms: list[Scores]) -> np.ndarray:
    """Return every finite score, or if they are too many, some by quantile and some at even distances for the tails."""
    levels = np.unique(_pool_values(algorithms))
    levels = levels[np.isfinite(levels)]
    if len(levels) <= MAX_THRESHOLD_COUNT:
        return levels if len(levels) else np.zeros(1)
    by_quantile = np.linspace(0, len(levels) - 1, MAX_THRESHOLD_COUNT * 3 // 4).round().astype(int)
    by_distance = levels.searchsorted(np.linspace(levels[0], levels[-1], MAX_THRESHOLD_COUNT // 4), "right") - 1
    return levels[np.union1d(by_quantile, by_distance)]


def _pool_values(algorithms: list[Scores]) -> np.ndarray:
    return np.concatenate([scores.values for scores in algorithms])
