"""Alpha spending: the threshold for p at each look, such that all looks spend the overall alpha (Lan and DeMets 1983).

Each look includes the runs of the earlier ones, so their false verdicts are correlated. The boundary accounts for that
by modeling the test statistic as a Brownian motion (Armitage, McPherson and Rowe 1969).
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from . import DEFAULT_ALPHA, DEFAULT_SAMPLE_SIZES
from .ranks import Design, choose_test

# Of the overall alpha. A rank statistic of few runs is coarser than the motion, and its looks are less correlated.
SPENDING_FRACTION = 0.97
_GRID_CELL_COUNT = 300
_GRID_DEPTH = 7  # the grid's extent below zero, in standard deviations
_BISECTION_GRID_SIZE = 2**40
_ROUNDING_FACTOR = 1 + 1e-9  # keeps a p-value that equals its threshold significant despite rounding
_MAX_DISCRETE_RUNS = 30  # for more runs, the steps between a rank test's p-values are negligible


class Look(NamedTuple):
    """One planned analysis of a sequential test.

    Attributes:
        runs: The number of runs per arm.
        alpha: The threshold for p at this look.
        overall_alpha: The significance level of all looks together.
        look_count: The number of planned looks.
        is_last: Whether no look follows.
        spent_alpha: The part of `overall_alpha` that the earlier looks have spent.
    """

    runs: int
    alpha: float
    overall_alpha: float = DEFAULT_ALPHA
    look_count: int = 1
    is_last: bool = True
    spent_alpha: float = 0


def build_sample_sizes(max_runs: int, requested_sizes: Sequence[int] | None = None) -> tuple[int, ...]:
    """Return the runs per arm at each look, capped at `max_runs`.

    The default sizes are extended as far as `max_runs`; `requested_sizes` are only truncated.
    """
    sample_sizes = list(requested_sizes or DEFAULT_SAMPLE_SIZES)
    while not requested_sizes and sample_sizes[-1] < max_runs:
        sample_sizes.append(sample_sizes[-1] * 3 // 2)
    return tuple(sorted({min(runs, max_runs) for runs in sample_sizes}))


def build_single_look(runs: int, alpha: float) -> Look:
    """Return the only look of a fixed-sample test, which spends all of `alpha`."""
    return Look(runs, alpha, overall_alpha=alpha)


@lru_cache
def compute_boundary(sample_sizes: tuple[int, ...], overall_alpha: float, design: Design) -> tuple[Look, ...]:
    """Return the looks at `sample_sizes`, which spend `overall_alpha` linearly in the number of runs.

    Alpha that a discrete test cannot attain passes to later looks. The first look gets at least its minimum p-value,
    if that is at most half of `overall_alpha`. A look at which no p-value can be significant is omitted.
    """
    first_size, last_size = sample_sizes[0], sample_sizes[-1]
    if len(sample_sizes) == 1:
        return (build_single_look(last_size, overall_alpha),)
    min_p = choose_test(design, first_size, overall_alpha / 2).compute_min_p(first_size, first_size)
    first_alpha = max(min_p if min_p <= overall_alpha / 2 else 0, overall_alpha * first_size / last_size / 2)
    remaining_alpha = SPENDING_FRACTION * overall_alpha - first_alpha
    motion = _BrownianMotion()
    looks: list[Look] = []
    for runs in sample_sizes:
        cumulative_alpha = first_alpha + remaining_alpha * (runs - first_size) / (last_size - first_size)
        alpha = motion.solve_threshold(runs, cumulative_alpha) if looks else cumulative_alpha
        if runs < last_size:
            alpha = _round_down_to_attainable(design, runs, alpha * _ROUNDING_FACTOR)
        if alpha:
            spent_alpha = motion.spent_alpha / SPENDING_FRACTION
            looks.append(Look(runs, alpha * _ROUNDING_FACTOR, overall_alpha=overall_alpha, spent_alpha=spent_alpha))
            motion.advance_to_look(runs, alpha)
    if len(looks) == 1:
        return (build_single_look(last_size, overall_alpha),)
    return tuple(look._replace(look_count=len(looks), is_last=look.runs == last_size) for look in looks)


def _round_down_to_attainable(design: Design, runs: int, alpha: float) -> float:
    """Return the largest p-value up to `alpha` that untied samples can give, or 0 if there is none."""
    test = choose_test(design, runs, alpha)
    if runs > _MAX_DISCRETE_RUNS and test.name != "sign":
        return alpha
    significant_count = test.count_significant_values(runs, runs, alpha)
    return test.build_untied_cdf(runs, runs)(significant_count - 1) if significant_count else 0


class _BrownianMotion:
    """The distribution of the paths that have not crossed the boundary, on a grid.

    `spent_alpha` is the probability that a path has crossed it.
    """

    def __init__(self) -> None:
        self.positions = np.zeros(1)
        self.probabilities = np.ones(1)
        self.time = 0.0
        self.spent_alpha = 0.0

    def solve_threshold(self, runs: int, cumulative_alpha: float) -> float:
        """Return the largest threshold at `runs` that keeps `spent_alpha` within `cumulative_alpha`."""

        def is_overspent(index: int) -> bool:
            alpha = cumulative_alpha * index / _BISECTION_GRID_SIZE
            return self.spent_alpha + self._compute_crossing_probability(runs, alpha) > cumulative_alpha

        first_overspent = bisect_left(range(_BISECTION_GRID_SIZE), True, lo=1, key=is_overspent)
        return cumulative_alpha * (first_overspent - 1) / _BISECTION_GRID_SIZE

    def advance_to_look(self, runs: int, alpha: float) -> None:
        """Propagate the paths to the look at `runs`, and remove those that cross its threshold `alpha`."""
        from scipy.special import ndtr

        time = _compute_information(runs)
        cell_edges = np.linspace(-_GRID_DEPTH, -NormalDist().inv_cdf(alpha), _GRID_CELL_COUNT + 1) * math.sqrt(time)
        self.spent_alpha += self._compute_crossing_probability(runs, alpha)
        transition_cdf = ndtr((cell_edges[:, None] - self.positions) / math.sqrt(time - self.time))
        self.positions = (cell_edges[1:] + cell_edges[:-1]) / 2
        self.probabilities = np.diff((transition_cdf * self.probabilities).sum(1))
        self.time = time

    def _compute_crossing_probability(self, runs: int, alpha: float) -> float:
        from scipy.special import ndtr

        time = _compute_information(runs)
        bound = -NormalDist().inv_cdf(alpha) * math.sqrt(time)
        return float((self.probabilities * ndtr((self.positions - bound) / math.sqrt(time - self.time))).sum())


def _compute_information(runs: int) -> float:
    """Return the information time. Two looks' signed-rank statistics correlate as the square root of its ratio."""
    return runs * (runs + 1) / (2 * runs + 1)
