"""The `claim` fixture: an `nb.Claim` that takes its settings from pytest, and fails the test on a wrong verdict."""

from collections.abc import Sequence

import msgspec
import pytest

from ..analysis.claim import Claim
from ..analysis.kinds import ClaimKind
from ..analysis.published_figures import check_figures
from ..analysis.sequential import ClaimResult, plan_claim, run_sequential_test
from ..core.direction import Direction
from ..core.sample import AnySample, deduplicate_names
from ..execution.sampler import Sampler
from ..report import formatting
from ..sources.sides import Side, has_differences, list_operands
from ..stats.decision import Decision
from ..storage.conversion import add_result, to_stored_arm
from ..storage.schema import Case
from . import gating, marker, options, pilot
from .case_builder import build_case
from .fixture_base import get_reductions
from .state import get_run_state


class ClaimFixture(Claim):
    """Makes one comparison. `case` is its record for the report."""

    def __init__(self, item: pytest.Item, sampler: Sampler) -> None:
        self._item = item
        self._option = item.config.option
        self.sampler = sampler
        self._marker_fields = marker.parse_fields(item, self._option.nichebench_budget)
        alpha = self._marker_fields.get("alpha", self._option.nichebench_level)
        super().__init__(alpha=alpha, budget=self._option.nichebench_budget)
        self._default_negligible = self._marker_fields["negligible"]
        self.reductions = get_reductions(item)
        self.case: Case = msgspec.structs.replace(build_case(item), reductions=self.reductions)
        self.is_piloted = False
        self._is_used = False

    def _decide(self, claim: ClaimKind) -> Decision:
        __tracebackhide__ = True
        self._begin_comparison(claim.sides)
        rule = plan_claim(
            claim, self._alpha, self.budget, self._marker_fields["most_runs"], self._option.nichebench_runs
        )
        if self._option.nichebench_pilot and not self._marker_fields["expect"]:
            verdicts, reason = pilot.forecast_expectation(claim, self.sampler, rule)
            self.case = msgspec.structs.replace(self.case, expect=list(verdicts), reason=reason)
            self.is_piloted = True
        result = run_sequential_test(claim, self.sampler, rule)
        self.case = self._complete_case(result)
        if result.decision.verdict not in self.case.expect:
            pytest.fail(formatting.format_failure(self.case), pytrace=False)
        return result.decision

    def _measure(self, side: Side, direction: Direction, margin: float | None) -> AnySample:
        self._begin_comparison([side])
        [sample] = gating.collect_gate_samples(self._item, self.sampler, [side], direction)
        self.case = msgspec.structs.replace(self.case, verdict="tracked", arms=[to_stored_arm(sample)])
        if has_differences([side]):
            operands = gating.collect_gate_samples(self._item, self.sampler, list_operands([side]), direction)
            self.case.operands = list(map(to_stored_arm, deduplicate_names(operands)))
        if margin is not None:
            self.case.margin = float(margin)
        return sample

    def _begin_comparison(self, sides: Sequence[Side]) -> None:
        if self._is_used:
            raise RuntimeError("a test makes one comparison: parametrize it, or write another test")
        self._is_used = True
        if verification := get_run_state(self._item.config).verification:
            verification.replay(self._item, list_operands(sides))

    def _complete_case(self, result: ClaimResult) -> Case:
        """Return the case with the result, the values for the gate, and the checks of its published figures."""
        case = add_result(self.case, result)
        claim = result.claim
        if options.is_gating(self._item.config):
            sides = list_operands(claim.sides)
            gate_samples = gating.collect_gate_samples(self._item, self.sampler, sides, claim.direction)
            for arm, gate_arm in zip(case.source_arms, map(to_stored_arm, gate_samples), strict=True):
                for part, gate_part in zip(arm.parts or [arm], gate_arm.parts or [gate_arm], strict=True):
                    part.gate_values = gate_part.values
        if published := claim.hypothesis.published:
            case.arms[1].name = formatting.format_published_mean(float(result.samples[1].to_array()), published)
        elif (run_count := self._marker_fields["published_runs"]) and not self.reductions:
            case.figure_checks = check_figures(result.samples, case.published, run_count, bool(result.decision.wins))
        return case
