"""The Mann-Whitney, signed-rank and sign tests, each with its estimate of the shift."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable
from itertools import count
from typing import Literal, NamedTuple

import numpy as np

from .layout import TaskLayout
from .null_distributions import NullDistribution, build_rank_sum_null, build_signed_rank_null
from .pairwise_differences import PairwiseDifferences, compute_differences
from .ties import compute_rounding_tolerances, merge_ties

Design = Literal["plain", "paired", "sign"]  # "plain" is unpaired, and "sign" compares with a constant
TestName = Design | Literal["mean", "exact"]
_UNDERFLOW_SIZE = 550  # from here on, the smallest p-value is below the smallest float


class Statistic(NamedTuple):
    """A test statistic and its null distribution. It is low when a lies below b."""

    observed: float
    null: NullDistribution


class RankTest(ABC):
    """A one-sided test whose statistic counts the positive pairwise differences from b to a."""

    name: TestName
    statistic_step = 2  # what each positive difference adds to the statistic
    noether_constant: int  # z² ≈ noether_constant * runs * (probability - 1/2)²

    @abstractmethod
    def compute_statistic(self, a: np.ndarray, b: np.ndarray) -> Statistic:
        """Return the statistic of `a` against `b`, with the null distribution for their ties."""

    @abstractmethod
    def build_pairwise_differences(self, a: np.ndarray, b: np.ndarray) -> PairwiseDifferences:
        """Return the differences from `b` to `a`, of which the statistic counts the positive ones."""

    @abstractmethod
    def compute_min_statistic(self, size_a: int, size_b: int) -> Statistic:
        """Return the statistic of untied samples in which all of a lies below all of b."""

    def compute_task_statistics(self, a: np.ndarray, b: np.ndarray, layout: TaskLayout) -> list[Statistic]:
        """Return the statistic on each task of `layout`."""
        return [self.compute_statistic(*task) for task in layout.split_samples(a, b)]

    def compute_p_lower(self, a: np.ndarray, b: np.ndarray) -> float:
        """Return the one-sided p-value for `a` tending to lie below `b`."""
        observed, null = self.compute_statistic(a, b)
        return null.cdf(observed)

    def build_untied_cdf(self, size_a: int, size_b: int) -> Callable[[int], float]:
        """Return the null CDF of the number of positive differences between untied samples."""
        min_statistic, null = self.compute_min_statistic(size_a, size_b)
        return lambda positive_count: null.cdf(min_statistic + self.statistic_step * positive_count)

    def compute_stratum_weight(self, size_a: int, size_b: int) -> float:
        """Return the weight of a task with these sample sizes in a stratified test, so that all tasks weigh alike."""
        return 1 / size_a

    def compute_min_p(self, size_a: int, size_b: int) -> float:
        """Return the smallest p-value that samples of these sizes can give."""
        return 0.5**size_a

    def compute_min_sample_size(self, alpha: float) -> int:
        """Return the smallest number of runs per arm at which a p-value can be at most `alpha`."""
        return next(size for size in count(1) if self.compute_min_p(size, size) <= alpha)

    def count_significant_values(self, size_a: int, size_b: int, alpha: float) -> int:
        """Return how many values of the number of positive differences, from 0 up, are significant at `alpha`."""
        return bisect_right(range(size_a * max(size_a, size_b)), alpha, key=self.build_untied_cdf(size_a, size_b))

    def estimate_shift(self, a: np.ndarray, b: np.ndarray, alpha: float) -> tuple[float, float, float]:
        """Return the Hodges-Lehmann shift from `b` to `a`, then its confidence limits, each with error rate `alpha`."""
        differences = self.build_pairwise_differences(a, b)
        tail_count = self.count_significant_values(len(a), b.size, alpha) if alpha else 0
        limit_indices = [tail_count - 1, len(differences) - tail_count] if tail_count else []
        median_indices = range((len(differences) - 1) // 2, len(differences) // 2 + 1)
        values = differences.select_order_statistics([*limit_indices, *median_indices])
        with np.errstate(invalid="ignore"):
            shift = float(values[len(limit_indices) :].mean())
        return (shift, float(values[0]), float(values[1])) if tail_count else (shift, -math.inf, math.inf)


class MannWhitneyTest(RankTest):
    """Mann and Whitney's rank-sum test of two independent samples."""

    name = "plain"
    noether_constant = 6

    def compute_statistic(self, a: np.ndarray, b: np.ndarray) -> Statistic:
        smaller_sample, larger_sample = (a, b) if len(a) <= len(b) else (-b, -a)
        scores = compute_doubled_ranks(np.concatenate([smaller_sample, larger_sample]))
        null = build_rank_sum_null(tuple(np.sort(scores).tolist()), len(smaller_sample))
        return Statistic(scores[: len(smaller_sample)].sum(), null)

    def build_pairwise_differences(self, a: np.ndarray, b: np.ndarray) -> PairwiseDifferences:
        descending_b = np.sort(b, axis=None)[::-1]
        return PairwiseDifferences(a, descending_b, starts=np.zeros(len(a), int), stops=np.full(len(a), b.size))

    def compute_min_statistic(self, size_a: int, size_b: int) -> Statistic:
        return self.compute_statistic(np.arange(size_a), np.arange(size_a, size_a + size_b))

    def compute_stratum_weight(self, size_a: int, size_b: int) -> float:
        return 1 / (size_a * size_b)

    def compute_min_p(self, size_a: int, size_b: int) -> float:
        return 1 / math.comb(size_a + size_b, size_a) if min(size_a, size_b) < _UNDERFLOW_SIZE else 0


class SignedRankTest(RankTest):
    """Wilcoxon's signed-rank test of paired samples.

    Each seed's two values are centered on their mean and ranked, and the null distribution swaps them within a seed.
    A seed whose values are equal keeps its rank, and counts for neither sample (Pratt 1959).
    """

    name = "paired"
    noether_constant = 3

    def compute_statistic(self, a: np.ndarray, b: np.ndarray) -> Statistic:
        return self.compute_task_statistics(a, b, TaskLayout(((len(a), len(b)),)))[0]

    def compute_task_statistics(self, a: np.ndarray, b: np.ndarray, layout: TaskLayout) -> list[Statistic]:
        """Rank all tasks in one pass, since a NumPy call on a few runs costs far more than its arithmetic."""
        sizes = np.array([size for size, _ in layout.sizes])
        stops, tasks = sizes.cumsum(), np.arange(len(sizes)).repeat(sizes)
        differences = compute_differences(a, b)
        tolerances = compute_rounding_tolerances(a) + compute_rounding_tolerances(b)
        # A tolerance of -inf keeps a zero from merging with a nonzero difference.
        magnitudes = merge_ties(np.abs(differences), np.where(differences == 0, -np.inf, tolerances), tasks)
        keys = tasks * len(a) + np.sort(magnitudes).searchsorted(magnitudes)  # ordered by task, then by magnitude
        scores = compute_doubled_ranks(keys) - 2 * (stops - sizes)[tasks]
        sums = np.add.reduceat(scores * (differences > 0), stops - sizes)
        signed_scores = (scores * (differences != 0)).tolist()
        return [
            Statistic(observed, build_signed_rank_null(tuple(sorted(filter(None, signed_scores[stop - size : stop])))))
            for observed, size, stop in zip(sums, sizes.tolist(), stops.tolist(), strict=True)
        ]

    def build_pairwise_differences(self, a: np.ndarray, b: np.ndarray) -> PairwiseDifferences:
        """Return the Walsh averages of `a - b`."""
        halves = np.sort(compute_differences(a, b) / 2)
        return PairwiseDifferences(halves, -halves, starts=np.arange(len(a)), stops=np.full(len(a), len(a)))

    def compute_min_statistic(self, size_a: int, size_b: int) -> Statistic:
        return Statistic(0, build_signed_rank_null(tuple(range(2, 2 * size_a + 1, 2))))

    def compute_stratum_weight(self, size_a: int, size_b: int) -> float:
        return 1 / (size_a * (size_a + 1))


class SignTest(RankTest):
    """The sign test, against a constant or seed by seed. Ties are omitted."""

    name: TestName = "sign"
    statistic_step = 1
    noether_constant = 4

    def compute_statistic(self, a: np.ndarray, b: np.ndarray) -> Statistic:
        return Statistic((a > b).sum(), build_signed_rank_null((1,) * int((a != b).sum())))

    def build_pairwise_differences(self, a: np.ndarray, b: np.ndarray) -> PairwiseDifferences:
        indices = np.arange(len(a))
        return PairwiseDifferences(a, np.broadcast_to(b, a.shape), starts=indices, stops=indices + 1)

    def compute_min_statistic(self, size_a: int, size_b: int) -> Statistic:
        return Statistic(0, build_signed_rank_null((1,) * size_a))


MANN_WHITNEY_TEST = MannWhitneyTest()
SIGNED_RANK_TEST = SignedRankTest()
SIGN_TEST = SignTest()


def choose_test(design: Design, runs: int, alpha: float) -> RankTest:
    """Return the test for `design`, whatever the values are.

    Pairs that are too few to reach `alpha` get the Mann-Whitney test, which is conservative under positive correlation.
    """
    if design == "paired" and SIGNED_RANK_TEST.compute_min_p(runs, runs) <= alpha:
        return SIGNED_RANK_TEST
    return SIGN_TEST if design == "sign" else MANN_WHITNEY_TEST


def estimate_probability_lower(a: np.ndarray, b: np.ndarray) -> float:
    """Return the probability that a value of `a` lies below a value of `b`, with ties counted as half."""
    return 1 - float(compute_doubled_placements(a, b).mean()) / (2 * b.size)


def compute_doubled_placements(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return, for each value of `a`, twice the number of values of `b` below it, with ties counted as half."""
    sorted_b = np.sort(b, axis=None)
    return sorted_b.searchsorted(a, "left") + sorted_b.searchsorted(a, "right")


def compute_doubled_ranks(values: np.ndarray) -> np.ndarray:
    """Return twice the ranks of `values`, so that the midrank of a tie is an integer too."""
    return compute_doubled_placements(values, values) + 1
