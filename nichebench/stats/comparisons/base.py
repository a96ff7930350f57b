"""What the decision rule needs from a comparison of two samples."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ..boundary import Look
from ..decision import Cause
from ..hypothesis import Hypothesis, Limit
from ..layout import TaskLayout
from ..ranks import RankTest, TestName, choose_test
from ..scores import StatisticName
from ..strata import StratifiedTest
from ..unequal_variance import to_log_scale


class ComparisonInput(NamedTuple):
    """Two samples, and what is to be decided about them at one look. `b` has no axis if it is a constant."""

    a: np.ndarray
    b: np.ndarray
    layout: TaskLayout | None
    hypothesis: Hypothesis
    look: Look
    statistic: StatisticName


class Comparison(ABC):
    """A one-sided test of limits on one statistic.

    Attributes:
        rank_test: The rank test for the design, whose minimum p-value binds other tests too.
        name: The design that the test uses.
    """

    def __init__(self, inputs: ComparisonInput) -> None:
        self.inputs = inputs
        self.a, self.b, self.layout, self.hypothesis, self.look, self.statistic = inputs
        test = choose_test(self.hypothesis.design, len(self.a), self.look.alpha)
        self.rank_test: RankTest = StratifiedTest(test, self.layout) if self.layout else test
        self.name: TestName = test.name
        self._p_values: dict[Limit, float] = {}

    def get_p(self, limit: Limit) -> float:
        """Return the p-value for `limit`, computing it on first use."""
        if limit not in self._p_values:
            self._p_values[limit] = self.compute_p(limit)
        return self._p_values[limit]

    @abstractmethod
    def compute_p(self, limit: Limit) -> float:
        """Return the one-sided p-value for the statistic lying within `limit`."""

    @abstractmethod
    def estimate_effect(self) -> tuple[float, float, float]:
        """Return the statistic from b to a, then its confidence limits, each with the look's error rate."""

    def find_failed_check(self, limit: Limit) -> Cause | None:
        """Return the check that fails for a `limit` whose p-value is significant, or None."""
        if not (self.layout and self.layout.shares_seeds):
            return None
        tasks = self.layout.split_samples(*limit.build_bound(self.a, self.b))
        if self.statistic == "shift":
            tasks = [_standardize(*task) for task in tasks]
        elif not all(np.isfinite(sample).all() for task in tasks for sample in task):
            tasks = [_clip_diverged(*task) for task in tasks]
        alpha = self.hypothesis.seed_check_alpha or self.look.alpha
        return "seeds" if self.layout.compute_p_over_seeds(tasks) > alpha else None

    def is_p_at_floor(self, limit: Limit) -> bool:
        """Return whether the p-value for `limit` is only an upper bound, since no permutation was as extreme."""
        return False

    def compute_min_sample_size(self) -> int | None:
        """Return the runs per arm that any verdict needs, if the samples are smaller than that."""
        if self.rank_test.compute_min_p(len(self.a), self.b.size) <= self.look.alpha:
            return None
        return self.rank_test.compute_min_sample_size(self.look.alpha)

    def estimate_required_sample_size(self, limit: Limit, z_sum: float) -> float:
        """Return the runs per arm at which the observed effect is `z_sum` standard errors within `limit`, or inf."""
        return math.inf

    @property
    def run_count(self) -> int:
        """The number of runs of a on its first task."""
        return self.layout.sizes[0][0] if self.layout else len(self.a)


def _clip_diverged(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the samples with each infinity just beyond the finite values."""
    values = np.append(a, b)
    finite_values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    distance = np.ptp(finite_values) or max(1, abs(finite_values[0]))
    limits = finite_values.min() - distance, finite_values.max() + distance
    return a.clip(*limits), np.asarray(b.clip(*limits))


def _standardize(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the samples in units of their joint standard deviation, so that no task's scale counts."""
    log_a, log_b = to_log_scale(a, np.ravel(b))
    a, b = _clip_diverged(log_a, log_b.reshape(b.shape))
    magnitude = np.abs(np.append(a, b)).max() or 1  # keeps the squares finite
    scale = (np.append(a, b) / magnitude).std() * magnitude or 1
    return a / scale, np.asarray(b / scale)
