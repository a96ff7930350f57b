"""The loop that decides every claim: collect samples, test them, and add runs until the rule stops."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ..core.sample import AnySample, deduplicate_names
from ..execution.sampler import Sampler
from ..sources.sides import build_sample, has_differences, list_arms, list_fixed_samples, list_operands
from ..stats.decision import Decision
from ..stats.sequential import Analysis, StoppingRule, plan_stopping_rule
from .kinds import ClaimKind


@dataclass(frozen=True)
class ClaimResult:
    """A claim's samples and their test, at the look that ended it.

    If a side is a difference, `operands` holds the samples of the underlying sides.
    """

    claim: ClaimKind
    samples: list[AnySample]
    analysis: Analysis
    operands: list[AnySample] = field(default_factory=list)

    @cached_property
    def decision(self) -> Decision:
        return self.analysis.to_decision()


def run_sequential_test(claim: ClaimKind, sampler: Sampler, rule: StoppingRule) -> ClaimResult:
    """Return the result at the first look at which `rule` stops, or at its last."""
    arms = list_arms(claim.sides)
    for look in rule.iterate_looks(claim.hypothesis.design):
        arm_samples = sampler.collect_samples(arms, look.runs)
        samples = [build_sample(side, arm_samples, claim.direction) for side in claim.sides]
        if analysis := rule.conclude(claim.analyze(samples, look, rule)):
            operand_sides = list_operands(claim.sides) if has_differences(claim.sides) else []
            operands = deduplicate_names([build_sample(side, arm_samples, claim.direction) for side in operand_sides])
            return ClaimResult(claim, deduplicate_names(claim.label_samples(samples)), analysis, operands)
    raise AssertionError("the last look always concludes")


def get_fixed_size(claim: ClaimKind) -> int | None:
    """Return the sample size that given values fix, or None if runs can be added."""
    fixed_samples = list_fixed_samples(claim.sides)
    if fixed_samples and (claim.hypothesis.design == "paired" or not list_arms(claim.sides)):
        return len(fixed_samples[0].values)
    return None


def plan_claim(
    claim: ClaimKind,
    alpha: float,
    profile: str = "quick",
    max_runs: int | None = None,
    sample_sizes: Sequence[int] | None = None,
) -> StoppingRule:
    """Return the claim's stopping rule: one look at given values, or else that of `plan_stopping_rule`."""
    if (fixed_size := get_fixed_size(claim)) is not None:
        return StoppingRule((fixed_size,), alpha)
    return plan_stopping_rule(claim.hypothesis, alpha, profile, max_runs, sample_sizes)
