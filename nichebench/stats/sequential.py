"""The stopping rule of the group sequential test, which claims and simulations share."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self, TypeVar, cast

import numpy as np

from . import DEFAULT_ALPHA, MAX_RUNS_BY_PROFILE, MIN_RUNS_FOR_MEAN
from .boundary import Look, build_sample_sizes, compute_boundary
from .hypothesis import Hypothesis
from .interim_analysis import TARGET_POWER, InterimAnalysis
from .joint_analysis import JointAnalysis
from .ranks import Design

MIN_CONDITIONAL_POWER = 0.03
MIN_FUTILITY_FRACTION = 0.5  # of the runs; an earlier trend is too uncertain, and stopping on it would cost power
RUNS_PER_SAMPLED_TASK = 5  # if the tasks are the sample, more runs of each add little
DETERMINISTIC_RUN_COUNT = 2  # the second run checks that the seed has no effect

Analysis = InterimAnalysis | JointAnalysis
AnalysisT = TypeVar("AnalysisT", bound=Analysis)


@dataclass(frozen=True)
class StoppingRule:
    """The looks of a sequential test, and the condition on which it stops. The caller draws the samples.

    Attributes:
        sample_sizes: The runs per arm and task at each look, in ascending order.
        alpha: The significance level in each direction, over all looks.
        stops_for_futility: Whether the test also stops once a verdict is out of reach.
        may_extend: Whether scores that turn out to be judged by their mean get their last look at more runs.
    """

    sample_sizes: tuple[int, ...]
    alpha: float = DEFAULT_ALPHA
    stops_for_futility: bool = False
    may_extend: bool = False

    def plan_looks(self, design: Design) -> tuple[Look, ...]:
        """Return the looks with their thresholds, without those at which no p-value can be significant."""
        return compute_boundary(self.sample_sizes, self.alpha, design)

    def iterate_looks(self, design: Design) -> Iterator[Look]:
        """Yield the planned looks, and then the extended one."""
        looks = self.plan_looks(design)
        yield from looks
        yield looks[-1]._replace(runs=MIN_RUNS_FOR_MEAN)

    def split_alpha(self, test_count: int) -> Self:
        """Return the rule for each of `test_count` tests that share `alpha` (Bonferroni)."""
        return replace(self, alpha=self.alpha / test_count)

    def find_look(self, other: Look, design: Design) -> Look | None:
        """Return this rule's look at the runs of another rule's look, or None if it omits that look."""
        looks = self.iterate_looks(design)
        return next((look for look in looks if (look.runs, look.is_last) == (other.runs, other.is_last)), None)

    def conclude(self, analysis: AnalysisT) -> AnalysisT | None:
        """Return the final analysis if the test stops at `analysis`, and else None."""
        look = analysis.look
        if self.may_extend and analysis.needs_more_runs and look.is_last and look.runs < MIN_RUNS_FOR_MEAN:
            return None
        if analysis.verdict != "inconclusive" or look.is_last:
            return analysis
        return cast(AnalysisT, analysis.to_inconclusive("futile")) if self._is_futile(analysis) else None

    def _is_futile(self, analysis: Analysis) -> bool:
        """Return whether the last look is unlikely to give either verdict, if the current trend continues."""
        last_look = self.plan_looks(analysis.hypothesis.design)[-1]
        fraction = analysis.look.runs / last_look.runs
        if not self.stops_for_futility or analysis.cause or fraction < MIN_FUTILITY_FRACTION:
            return False
        normal = NormalDist()
        z_score = -normal.inv_cdf(min(max(min(analysis.p, analysis.p_against), 1e-12), 1 - 1e-12))
        distance = z_score / math.sqrt(fraction) + normal.inv_cdf(last_look.alpha)
        return normal.cdf(distance / math.sqrt(1 - fraction)) < MIN_CONDITIONAL_POWER


def plan_stopping_rule(
    hypothesis: Hypothesis,
    alpha: float = DEFAULT_ALPHA,
    profile: str = "quick",
    max_runs: int | None = None,
    sample_sizes: Sequence[int] | None = None,
) -> StoppingRule:
    """Return the rule for a claim whose runs can be added. `max_runs` and `sample_sizes` are the user's, if any."""
    requested_runs = max_runs or (sample_sizes[-1] if sample_sizes else None)
    if hypothesis.is_deterministic:
        return StoppingRule((DETERMINISTIC_RUN_COUNT,), alpha)
    if hypothesis.over == "tasks":
        return StoppingRule((requested_runs or RUNS_PER_SAMPLED_TASK,), alpha)
    min_runs = MIN_RUNS_FOR_MEAN if hypothesis.depends_on_rare_runs else 0
    max_runs = requested_runs or max(min_runs, _compute_default_max_runs(profile, alpha))
    sizes = build_sample_sizes(max_runs, sample_sizes)
    sizes = tuple(size for size in sizes if size >= min(min_runs, sizes[-1]))
    is_default = not requested_runs
    return StoppingRule(sizes, alpha, is_default and profile == "quick", is_default and not hypothesis.published)


def simulate_sequential_test(
    a: np.ndarray, b: np.ndarray, hypothesis: Hypothesis, rule: StoppingRule
) -> InterimAnalysis:
    """Apply `rule` to growing prefixes of the one-task samples `a` and `b`; return the analysis at which it stops."""
    for look in rule.iterate_looks(hypothesis.design):
        analysis = InterimAnalysis(a[: look.runs], b[: look.runs] if b.ndim else b, None, hypothesis, look)
        if final_analysis := rule.conclude(analysis):
            return final_analysis
    raise AssertionError("the last look always concludes")


def _compute_default_max_runs(profile: str, alpha: float) -> int:
    """Return the profile's number of runs, raised so that a lower `alpha` keeps the same power."""
    z_sum, default_z_sum = (
        NormalDist().inv_cdf(TARGET_POWER) - NormalDist().inv_cdf(level) for level in (alpha, DEFAULT_ALPHA)
    )
    return round(MAX_RUNS_BY_PROFILE[profile] * max(1, (z_sum / default_z_sum) ** 2))
