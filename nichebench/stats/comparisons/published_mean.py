"""Compares the mean of a sample with a published mean that has its own standard error."""

import math

import numpy as np

from .. import MIN_RUNS_FOR_MEAN
from ..hypothesis import Limit
from ..mean_distribution import integrate_survival
from ..t_test import StandardError, compute_welch_error
from .base import ComparisonInput
from .means import MeanComparison


class PublishedMeanComparison(MeanComparison):
    """Welch's t test, with the larger of the two standard deviations for both sides.

    Without the paper's deviation, nothing shows how far unseen runs may lie, so the test of a mean must agree.
    """

    def __init__(self, inputs: ComparisonInput) -> None:
        super().__init__(inputs)
        assert self.hypothesis.published
        self.name = "mean"
        self._published_sd, self._published_run_count = self.hypothesis.published
        observed_sd = float(self.a.std(ddof=1)) if len(self.a) > 1 and not self.has_diverged else 0
        # A published rate implies its deviation.
        implied_sd = math.sqrt(max(0, self.b * (1 - self.b))) if self._is_scale_known else 0
        self._sd = max(observed_sd, self._published_sd or 0, implied_sd)

    def compute_p_of_repeated_runs(self, limit: Limit, count_factor: float) -> float:
        from scipy.special import stdtrit

        sign, run_count = 1 if limit.is_upper else -1, len(self.a) * count_factor
        threshold = sign * float(limit.add_margin(self.b))
        if len(self.a) < 2:
            return 1
        error = self._compute_standard_error(run_count)
        p = error.compute_p_lower(sign * self.a.mean() - threshold) if error else 0
        if self._published_sd and not self._is_scale_known:
            return p
        is_few = limit.is_contradiction and run_count < MIN_RUNS_FOR_MEAN
        distribution = self.build_distribution(limit, count_factor, allows_outliers=is_few)
        sd = self._sd
        if limit.is_contradiction:  # constant runs must not discard the paper's error
            sd = max(sd, distribution.standard_deviation * math.sqrt(run_count))
        published_error = sd / math.sqrt(self._published_run_count or math.inf)
        degrees_of_freedom = max(run_count, self._published_run_count or 0) - 1

        def compute_thresholds(probabilities: np.ndarray) -> np.ndarray:
            return threshold + published_error * stdtrit(degrees_of_freedom, probabilities)

        min_p = 0 if self._is_scale_known else 0.5**run_count
        return max(p, min_p, integrate_survival(distribution, compute_thresholds))

    def compute_min_sample_size(self) -> int | None:
        if self._published_sd or self._is_scale_known:
            return None if len(self.a) > 1 else 2
        return super().compute_min_sample_size()

    def _compute_standard_error(self, run_count: float) -> StandardError | None:
        """Return the standard error of the difference of the means, or None if it is zero."""
        if not self._sd:
            return None
        variance, published_variance = self._sd**2 / run_count, self._sd**2 / (self._published_run_count or math.inf)
        if not (self._published_sd and self._published_run_count):  # only `a` contributes degrees of freedom
            return StandardError(math.sqrt(variance + published_variance), degrees_of_freedom=run_count - 1)
        return compute_welch_error(variance, run_count, published_variance, max(2, self._published_run_count))
