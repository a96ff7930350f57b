"""Statistics that take the tasks as the sample: mean ranks, Friedman's test, and Wilcoxon's test of a pair."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from .aggregates import Scores
from .ranks import SIGNED_RANK_TEST, compute_doubled_ranks
from .ties import compute_rounding_tolerances, merge_ties


class Ranking(NamedTuple):
    mean_ranks: list[float]  # rank 1 is the highest score
    friedman_p: float  # NaN with one task or one algorithm


class WilcoxonResult(NamedTuple):
    """The two-sided signed-rank test of a against b, on their means on each task."""

    win_count: int
    loss_count: int
    task_count: int
    p: float
    is_higher: bool  # whether the signed ranks favor a


def rank_algorithms(algorithms: Sequence[Scores]) -> Ranking:
    """Rank the algorithms by their mean on each task, and test whether the ranks differ at all (Demšar 2006)."""
    from scipy.special import chdtrc

    means, tolerances = _compute_task_means(algorithms)
    ranks = np.array(
        [compute_doubled_ranks(-merge_ties(*task)) / 2 for task in zip(means.T, tolerances.T, strict=True)]
    )
    mean_ranks = ranks.mean(axis=0).tolist()
    if min(ranks.shape) < 2:
        return Ranking(mean_ranks, math.nan)
    # scipy.stats.friedmanchisquare raises for two algorithms.
    centered = ranks - ranks.mean()
    degrees_of_freedom = len(algorithms) - 1
    statistic = degrees_of_freedom * np.square(centered.sum(axis=0)).sum() / (np.square(centered).sum() or 1)
    return Ranking(mean_ranks, float(chdtrc(degrees_of_freedom, statistic)))


def run_wilcoxon_test(a: Scores, b: Scores) -> WilcoxonResult:
    """Test a pair with the tasks as the sample. Unlike a test on mean ranks, it ignores all other algorithms."""
    (means_a, means_b), tolerances = _compute_task_means([a, b])
    differences, tolerances = means_a / 2 - means_b / 2, tolerances.sum(axis=0) / 2  # halves cannot overflow
    signs = np.sign(differences) * (np.abs(differences) > tolerances)
    differences = signs * merge_ties(signs * differences, np.where(signs, tolerances, -np.inf))
    zeros = np.zeros_like(differences)
    p_lower, p_higher = (SIGNED_RANK_TEST.compute_p_lower(sign * differences, zeros) for sign in (1, -1))
    p = min(1.0, 2 * float(min(p_lower, p_higher)))
    return WilcoxonResult(int((signs > 0).sum()), int((signs < 0).sum()), len(signs), p, bool(p_higher < p_lower))


def find_cliques(is_joined: np.ndarray) -> list[list[int]]:
    """Return groups of indices, in which two share a group if and only if the symmetric `is_joined` joins them."""
    cliques: list[list[int]] = []
    is_covered = np.zeros_like(is_joined)
    for first, second in combinations(range(len(is_joined)), 2):
        if is_joined[first, second] and not is_covered[first, second]:
            clique = [first, second]
            for index in [*range(first + 1, len(is_joined)), *reversed(range(first))]:
                if index not in clique and is_joined[index, clique].all():
                    clique.append(index)
            is_covered[np.ix_(clique, clique)] = True
            cliques.append(sorted(clique))
    return cliques


def compute_finite_ranges(algorithms: Sequence[Scores]) -> tuple[np.ndarray, np.ndarray]:
    """Return each task's worst and best finite score, or 0 where all runs diverged."""
    values = [(scores, np.where(np.isfinite(scores.values), scores.values, np.nan)) for scores in algorithms]
    worst, best = (
        np.nan_to_num(operation.reduce([scores.reduce_tasks(operation, finite) for scores, finite in values]))
        for operation in (np.fmin, np.fmax)
    )
    return worst, best


def _compute_task_means(algorithms: Sequence[Scores]) -> tuple[np.ndarray, np.ndarray]:
    """Return each algorithm's mean on each task, and a bound on its rounding error.

    A diverged run lies as far below the task's worst finite run as the best lies above it. So, as in a rank test, it
    is the worst value, and yet does not outweigh any number of good runs.
    """
    worst, best = compute_finite_ranges(algorithms)
    with np.errstate(over="ignore"):
        is_constant = best - worst <= compute_rounding_tolerances(best) + compute_rounding_tolerances(worst)
        floor = np.nan_to_num(worst - np.where(is_constant, np.maximum(1, np.abs(worst)), best - worst))
    means, tolerances = [], []
    for scores in algorithms:
        values = np.maximum(scores.values, floor[scores.task_indices])
        summation_errors = np.spacing(np.abs(values)) * scores.run_counts[scores.task_indices]
        means.append(scores.average_tasks(values))
        tolerances.append(scores.average_tasks(compute_rounding_tolerances(scores.values) + summation_errors))
    return np.array(means), np.array(tolerances)
