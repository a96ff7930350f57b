"""Compares samples by ranks, for the shift between them."""

import math

import numpy as np

from ..decision import Cause
from ..hypothesis import Limit
from ..ranks import SIGNED_RANK_TEST, RankTest
from ..strata import StratifiedTest
from ..unequal_variance import is_robust_to_unequal_variance
from .base import Comparison


class ShiftComparison(Comparison):
    """The Mann-Whitney, signed-rank or sign test, within tasks if there are several."""

    def compute_p(self, limit: Limit) -> float:
        return self.rank_test.compute_p_lower(*limit.build_bound(self.a, self.b))

    def estimate_effect(self) -> tuple[float, float, float]:
        return self.rank_test.estimate_shift(self.a, self.b, self.look.alpha)

    def find_failed_check(self, limit: Limit) -> Cause | None:
        if not is_robust_to_unequal_variance(limit.build_bound(self.a, self.b), self.rank_test, self.look):
            return "spread"
        return super().find_failed_check(limit)

    def is_p_at_floor(self, limit: Limit) -> bool:
        return self.get_p(limit) <= self.rank_test.compute_statistic(*limit.build_bound(self.a, self.b)).null.min_p

    def estimate_required_sample_size(self, limit: Limit, z_sum: float) -> float:
        """Use the formula of Noether (1987)."""
        test: RankTest = self.rank_test
        if self.hypothesis.design == "paired":
            test = StratifiedTest(SIGNED_RANK_TEST, self.layout) if self.layout else SIGNED_RANK_TEST
        with np.errstate(invalid="ignore"):
            effect = -test.build_pairwise_differences(*limit.build_bound(self.a, self.b)).compute_mean_sign() / 2
        return z_sum**2 / (test.noether_constant * effect**2) if effect > 0 else math.inf
