"""The decision rule of every claim: test at one look whether a statistic of a against b lies in a region."""

import copy
import math
from statistics import NormalDist
from typing import Self

import numpy as np

from . import DEFAULT_ALPHA
from .boundary import Look, build_single_look
from .comparisons.exact import IdenticalComparison
from .comparisons.means import MeanComparison
from .comparisons.selection import select_comparison
from .comparisons.tasks import TaskSampleComparison
from .decision import RULE_VERSION, Cause, Decision, Verdict
from .hypothesis import Hypothesis, Limit, Region, build_bound
from .layout import TaskLayout
from .ranks import estimate_probability_lower
from .strata import StratifiedTest

TARGET_POWER = 0.8  # of the sample size that an inconclusive decision recommends


class InterimAnalysis:
    """The test of a hypothesis on two samples at one look.

    The constructor computes only `p`, `p_against`, `verdict` and `cause`; `to_decision` adds the costlier estimates.
    """

    def __init__(
        self, a: np.ndarray, b: np.ndarray, layout: TaskLayout | None, hypothesis: Hypothesis, look: Look
    ) -> None:
        self.a, self.b, self.layout, self.hypothesis, self.look = a, b, layout, hypothesis, look
        self.comparison = select_comparison(a, b, layout, hypothesis, look)
        hypothesis.validate_margins(b, is_rate=self.comparison.statistic == "rate")
        # Support requires significance at every supporting limit; contradiction, at any one contradicting limit.
        self._supporting_limits = hypothesis.region.limits
        negligible_limits = hypothesis.negligible.limits if hypothesis.negligible else []
        self._contradicting_limits = [limit.reversed for limit in self._supporting_limits + negligible_limits]
        self.p = max(map(self.comparison.get_p, self._supporting_limits))
        self.p_against = min(map(self.comparison.get_p, self._contradicting_limits))
        self.verdict, self.cause = self._determine_verdict()

    @property
    def needs_more_runs(self) -> bool:
        """Whether the scores are judged by their mean, and the runs are too few to show the ends of their scale."""
        return isinstance(self.comparison, MeanComparison) and self.comparison.needs_more_runs

    def to_inconclusive(self, cause: Cause) -> Self:
        """Return a copy without a verdict."""
        analysis = copy.copy(self)
        analysis.verdict, analysis.cause = "inconclusive", cause
        return analysis

    def to_decision(self) -> Decision:
        """Return the verdict together with the effect estimates."""
        comparison, look = self.comparison, self.look
        shift, low, high = (value if math.isfinite(value) else None for value in comparison.estimate_effect())
        is_inconclusive = self.verdict == "inconclusive"
        if isinstance(comparison.rank_test, StratifiedTest):
            contributions = comparison.rank_test.compute_task_contributions(self.a, self.b)
            probability_lower = float(np.mean([contribution.chance_lower for contribution in contributions]))
        else:
            contributions = []
            probability_lower = estimate_probability_lower(self.a, self.b)
        is_over_tasks = isinstance(comparison, TaskSampleComparison)
        return Decision(
            verdict=self.verdict,
            p=float(self.p),
            p_against=float(self.p_against),
            alpha=look.alpha,
            looks=look.look_count,
            shift=shift,
            interval=(low, high),
            chance_lower=probability_lower,
            runs_to_settle=self._estimate_required_sample_size() if is_inconclusive else None,
            fewest_runs=comparison.compute_min_sample_size() if is_inconclusive else None,
            rule=RULE_VERSION,
            level=look.overall_alpha,
            test=comparison.name,
            plain_p=self._compute_unpaired_p() if comparison.name == "paired" and not is_over_tasks else None,
            wins=self._count_pair_outcomes() if self.hypothesis.design == "paired" else None,
            cause=self.cause,
            shares=contributions,
            spent=look.spent_alpha,
            statistic=comparison.statistic,
            over="tasks" if is_over_tasks else "seeds",
            is_p_upper_bound=comparison.is_p_at_floor(self.get_deciding_limit()),
            opposing_means=self._find_opposing_means(),
        )

    def get_deciding_limit(self) -> Limit:
        """Return the limit that gives `p_against` if the claim is contradicted, and otherwise `p`."""
        if self.verdict == "contradicted":
            return min(self._contradicting_limits, key=self.comparison.get_p)
        return max(self._supporting_limits, key=self.comparison.get_p)

    def _compute_unpaired_p(self) -> float:
        unpaired = select_comparison(self.a, self.b, self.layout, self.hypothesis._replace(design="plain"), self.look)
        if self.verdict == "contradicted":
            return float(min(map(unpaired.get_p, self._contradicting_limits)))
        return float(max(map(unpaired.get_p, self._supporting_limits)))

    def _count_pair_outcomes(self) -> tuple[int, int, int]:
        """Return the numbers of seeds on which a is lower than, equal to and higher than b."""
        a, b = build_bound(self.a, self.b, is_upper=True)
        return int((a < b).sum()), int((a == b).sum()), int((a > b).sum())

    def _find_opposing_means(self) -> tuple[float, float] | None:
        """Return the means of a and b on one task, if they would give the opposite of a verdict on ranks."""
        if self.verdict == "inconclusive" or self.comparison.statistic != "shift" or self.layout:
            return None
        with np.errstate(all="ignore"):
            means = float(self.a.mean()), float(self.b.mean())
        if not all(map(math.isfinite, means)) or self.cause in ("identical", "no effect"):
            return None
        low, high = self.hypothesis.region.compute_shift_range(means[1])
        return means if (low < means[0] - means[1] < high) != (self.verdict == "supported") else None

    def _determine_verdict(self) -> tuple[Verdict, Cause | None]:
        if isinstance(self.comparison, IdenticalComparison) and self.hypothesis.region.is_directional:
            # Samples that differ once stay different, so the looks add no chance of this verdict.
            return "contradicted" if self.p_against <= self.look.overall_alpha else "inconclusive", "identical"
        if any(map(self._is_significant, self._contradicting_limits)):
            return "contradicted", self._determine_contradiction_cause()
        if self.p <= self.look.alpha and all(map(self._is_significant, self._supporting_limits)):
            return "supported", None
        return "inconclusive", self._determine_inconclusive_cause()

    def _is_significant(self, limit: Limit) -> bool:
        return self.comparison.get_p(limit) <= self.look.alpha and not self.comparison.find_failed_check(limit)

    def _determine_inconclusive_cause(self) -> Cause | None:
        if isinstance(self.comparison, IdenticalComparison):
            return "identical"
        if isinstance(self.comparison, MeanComparison) and self.comparison.has_diverged:
            return "diverged"
        if (
            isinstance(self.comparison, MeanComparison)
            and self.comparison.is_premature
            and not self.hypothesis.published
        ):
            return "withheld"
        limits = self._contradicting_limits + (self._supporting_limits if self.p <= self.look.alpha else [])
        significant_limits = [limit for limit in limits if self.comparison.get_p(limit) <= self.look.alpha]
        return next(filter(None, map(self.comparison.find_failed_check, significant_limits)), None)

    def _determine_contradiction_cause(self) -> Cause | None:
        region, negligible = self.hypothesis.region, self.hypothesis.negligible
        if not region.is_directional:
            return None
        if negligible:
            equivalence_region = Region("equivalent", negligible.margin, negligible.abs_margin)
            if all(map(self._is_significant, equivalence_region.limits)):
                return "no effect"
        [zero_limit] = Region(region.relation).limits
        if self._is_significant(zero_limit._replace(is_upper=not zero_limit.is_upper)):
            return "reversed"
        return "no effect" if negligible and self._is_significant(self._contradicting_limits[-1]) else None

    def _estimate_required_sample_size(self) -> int | None:
        """Return the runs per arm that give the likelier verdict with `TARGET_POWER`."""
        z_sum = NormalDist().inv_cdf(1 - self.look.alpha) + NormalDist().inv_cdf(TARGET_POWER)
        estimate = self.comparison.estimate_required_sample_size
        supporting_size = max(estimate(limit, z_sum) for limit in self._supporting_limits)
        size = min(supporting_size, *(estimate(limit, z_sum) for limit in self._contradicting_limits))
        return max(self.comparison.run_count + 1, math.ceil(size)) if math.isfinite(size) else None


def run_fixed_sample_test(
    a: np.ndarray, b: np.ndarray, hypothesis: Hypothesis, alpha: float = DEFAULT_ALPHA, layout: TaskLayout | None = None
) -> Decision:
    """Test `hypothesis` on all of `a` and `b`, with a single look."""
    return InterimAnalysis(a, b, layout, hypothesis, build_single_look(len(a), alpha)).to_decision()
