"""The stratified test over several tasks. Ranks within each task make it scale-invariant, and tasks weigh alike."""

import math
from typing import NamedTuple

import numpy as np

from .layout import TaskLayout
from .null_distributions import build_weighted_sum_null
from .pairwise_differences import PairwiseDifferences
from .ranks import RankTest, Statistic, estimate_probability_lower

MAX_PAIR_COUNT = 60_000_000  # pairs of runs, summed over the tasks


class TaskContribution(NamedTuple):
    """One task's effect estimates and its contribution to the stratified statistic.

    Attributes:
        shift: The estimated shift from b to a, or None if it is unbounded.
        chance_lower: The probability that a run of a lies below a run of b.
        share: The signed contribution, positive if a is lower. The tasks' absolute values sum to 1.
    """

    shift: float | None
    chance_lower: float
    share: float


class StratifiedTest(RankTest):
    """The weighted sum of the statistics of `base_test` on each task. Sample sizes come from `layout`."""

    def __init__(self, base_test: RankTest, layout: TaskLayout) -> None:
        pair_count = sum(size_a * size_b for size_a, size_b in layout.sizes)
        if pair_count > MAX_PAIR_COUNT:
            raise ValueError(
                f"a claim over tasks takes at most {MAX_PAIR_COUNT:,} pairs of runs, got {pair_count:,}: "
                "average or subsample the runs"
            )
        self.base_test = base_test
        self.layout = layout
        self.name = base_test.name
        self.statistic_step = base_test.statistic_step
        self.noether_constant = base_test.noether_constant * len(layout.sizes)
        self._weights = [base_test.compute_stratum_weight(*sizes) for sizes in layout.sizes]

    def compute_statistic(self, a: np.ndarray, b: np.ndarray) -> Statistic:
        statistics = self.base_test.compute_task_statistics(a, b, self.layout)
        # Equal weights are replaced by 1, which allows an exact null distribution.
        weights = tuple(self._weights) if len(set(self._weights)) > 1 else (1,) * len(statistics)
        return _sum_statistics(statistics, weights)

    def build_pairwise_differences(self, a: np.ndarray, b: np.ndarray) -> PairwiseDifferences:
        tasks = self.layout.split_samples(a, b)
        return PairwiseDifferences.from_parts([self.base_test.build_pairwise_differences(*task) for task in tasks])

    def compute_min_statistic(self, size_a: int, size_b: int) -> Statistic:
        statistics = [self.base_test.compute_min_statistic(*sizes) for sizes in self.layout.sizes]
        return _sum_statistics(statistics, (1,) * len(statistics))

    def compute_min_p(self, size_a: int, size_b: int) -> float:
        return math.prod(self.base_test.compute_min_p(*sizes) for sizes in self.layout.sizes)

    def compute_min_sample_size(self, alpha: float) -> int:
        return self.base_test.compute_min_sample_size(alpha ** (1 / len(self.layout.sizes)))

    def compute_task_contributions(self, a: np.ndarray, b: np.ndarray) -> list[TaskContribution]:
        """Return each task's effect estimates and its contribution to the statistic."""
        tasks = self.layout.split_samples(a, b)
        statistics = self.base_test.compute_task_statistics(a, b, self.layout)
        deviations = np.array([statistic.null.mean - statistic.observed for statistic in statistics]) * self._weights
        total_deviation = np.abs(deviations).sum() or 1
        contributions = []
        for task, deviation in zip(tasks, deviations, strict=True):
            shift, _, _ = self.base_test.estimate_shift(*task, alpha=0)
            contributions.append(
                TaskContribution(
                    shift=shift if math.isfinite(shift) else None,
                    chance_lower=estimate_probability_lower(*task),
                    share=float(deviation / total_deviation),
                )
            )
        return contributions


def _sum_statistics(statistics: list[Statistic], weights: tuple[float, ...]) -> Statistic:
    observed = sum(statistic.observed * weight for statistic, weight in zip(statistics, weights, strict=True))
    return Statistic(observed, build_weighted_sum_null(tuple(statistic.null for statistic in statistics), weights))
