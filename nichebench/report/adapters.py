"""Applies the functions of `analysis` to stored arms, cases and results."""

from typing import NamedTuple

from msgspec.structs import replace

from ..analysis import descriptive, effects, false_discovery
from ..analysis.descriptive import Average
from ..analysis.published_figures import match_figures
from ..storage.conversion import to_sample
from ..storage.schema import Case, Results, StoredArm


class FalseDiscoveries(NamedTuple):
    q_values: dict[str, float]  # by node id
    doubtful_nodeids: set[str]


def is_constant(arm: StoredArm) -> bool:
    """Return whether `arm` is a number that a side was compared with."""
    return arm.kind == "number"


def list_pair_cases(case: Case) -> list[Case]:
    """Return a case of two arms for each pair of a case on several sides, and none for any other case."""
    return [
        replace(
            case,
            verdict=pair.decision.verdict,
            arms=[case.arms[pair.a], case.arms[pair.b]],
            decision=pair.decision,
            form=None,
            levels=[],
            published={},
        )
        for pair in (case.decision.pairs if case.decision else [])
    ]


def get_deciding_case(case: Case) -> Case:
    """Return the case of the two arms that the decision's estimates describe."""
    return list_pair_cases(case)[case.decision.deciding_index] if case.decision and case.decision.pairs else case


def get_tested_average(case: Case) -> Average:
    """Return the name of the average that the case's test compares."""
    if not (decision := case.decision) or decision.statistic == "shift":
        return "median"
    # Two-valued scores other than 0 and 1 are tested as rates too, but their average is in the metric's units.
    is_binary = all(set(arm.values) <= {0, 1, None} for arm in case.arms if not is_constant(arm))
    return "rate" if decision.statistic == "rate" and is_binary else "mean"


def get_average(arm: StoredArm, average: Average = "median") -> float:
    """Return the average of `arm`."""
    return descriptive.compute_average(to_sample(arm), average)


def get_relative_effect(case: Case) -> effects.RelativeEffect | None:
    """Return the basis of the case's percentages, or None. Several tasks have no common scale."""
    if not case.decision or case.decision.shift is None or case.arms[0].parts:
        return None
    a, b = map(to_sample, get_deciding_case(case).arms)
    return effects.compute_relative_effect(a, b, get_tested_average(case), case.decision.shift)


def get_claimed_sign(case: Case) -> int:
    """Return the factor that makes an effect in the claimed direction positive."""
    return -1 if case.region and case.region.relation == "lower" else 1


def get_claimed_change(case: Case) -> float:
    """Return the relative change of the averages, positive in the claimed direction, or 0 if it is undefined."""
    effect = get_relative_effect(case)
    return get_claimed_sign(case) * effect.change if effect else 0


def list_task_pairs(case: Case) -> list[tuple[StoredArm, StoredArm]]:
    """Return the arms a and b on each task of a case over tasks."""
    a, b = get_deciding_case(case).arms
    return list(zip(a.parts, b.parts or [b] * len(a.parts), strict=True))


def list_unequal_tasks(case: Case) -> list[str]:
    """Return the tasks that keep an equivalence from being supported. Before rule 3 the tasks were pooled."""
    decision, region = case.decision, case.region
    if not (decision and region) or region.relation != "equivalent" or decision.rule < 3:
        return []
    if decision.verdict == "supported" or decision.cause == "identical":
        return []
    pairs = list_task_pairs(case)
    return [a.task for a, b in pairs if effects.is_task_unequal(to_sample(a), to_sample(b), decision, region)]


def match_case_figures(case: Case) -> list[tuple[str, float | str]]:
    """Return a label and a published figure for each arm, and then the remaining figures."""
    return match_figures([arm.name for arm in case.arms], case.published)


def get_false_discoveries(results: Results) -> FalseDiscoveries:
    """Return the q-value of each tested case among all claims of `results`, and the cases that are in doubt."""
    decisions = {case.nodeid: case.decision for case in results.claims if case.decision}
    q_values = false_discovery.compute_case_q_values(decisions)
    doubtful_nodeids = {
        case.nodeid
        for case in results.claims
        if false_discovery.is_doubtful(case.verdict, q_values.get(case.nodeid, 0))
    }
    return FalseDiscoveries(q_values, doubtful_nodeids)
