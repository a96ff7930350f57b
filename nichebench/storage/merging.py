"""Merges the results of several pytest sessions (shards) into one."""

from collections.abc import Iterable, Sequence

from ..core.exceptions import ResultsError
from .schema import FORMAT_VERSION, Case, Change, Gate, Provenance, Results, SessionProgress


def merge_results(shards: Sequence[Results]) -> Results:
    """Return the union of `shards`.

    Raises:
        ResultsError: If two shards have different verdicts or values for one case.
    """
    cases = _merge_cases(case for shard in shards for case in shard.claims)
    not_run = {case.nodeid: case for shard in shards for case in shard.not_run if case.nodeid not in cases}
    exhibits = {exhibit.nodeid: exhibit for shard in shards for exhibit in shard.exhibits}
    papers = {paper.name: paper for shard in shards for paper in shard.papers}
    gates = [shard.gate for shard in shards if shard.gate]
    # No scope means every test, so one shard without a scope makes the others redundant.
    scopes = [scope for shard in shards for scope in shard.scopes] if all(shard.scopes for shard in shards) else []
    pending_counts = [shard.running.cases - shard.running.done for shard in shards if shard.running]
    return Results(
        format=FORMAT_VERSION,
        provenance=_merge_provenances([shard.provenance for shard in shards]),
        claims=[cases[nodeid] for nodeid in sorted(cases)],
        not_run=[not_run[nodeid] for nodeid in sorted(not_run)],
        exhibits=list(exhibits.values()),
        partial=any(shard.partial for shard in shards),
        gate=_merge_gates(gates) if gates else None,
        papers=list(papers.values()),
        scopes=scopes,
        problems=[problem for shard in shards for problem in shard.problems],
        running=SessionProgress(done=len(cases), cases=len(cases) + sum(pending_counts)) if pending_counts else None,
        stored_findings={nodeid: finding for shard in shards for nodeid, finding in shard.stored_findings.items()},
    )


def _merge_cases(cases: Iterable[Case]) -> dict[str, Case]:
    cases_by_nodeid: dict[str, Case] = {}
    for case in cases:
        first_case = cases_by_nodeid.setdefault(case.nodeid, case)
        has_same_values = [arm.values for arm in first_case.arms] == [arm.values for arm in case.arms]
        if first_case.verdict != case.verdict or not has_same_values:
            raise ResultsError(f"two files hold different results for {case.nodeid}: compare them instead")
    return cases_by_nodeid


def _merge_provenances(provenances: Sequence[Provenance]) -> Provenance:
    return Provenance(
        versions=_join_by_key([provenance.versions for provenance in provenances]),
        commit=_join_distinct(provenance.commit for provenance in provenances),
        cpu=_join_distinct(provenance.cpu for provenance in provenances),
        options=_join_by_key([provenance.options for provenance in provenances]),
        date=max(provenance.date for provenance in provenances),
    )


def _merge_gates(gates: Sequence[Gate]) -> Gate:
    changes = sorted((change for gate in gates for change in gate.changes), key=_get_precedence)
    changes_by_arm = {(change.nodeid, change.arm): change for change in changes}
    return Gate(
        baseline=_join_distinct(gate.baseline for gate in gates),
        changes=list(changes_by_arm.values()),
        differences=list(dict.fromkeys(line for gate in gates for line in gate.differences)),
        partial=any(gate.partial for gate in gates),
        rule=max(gate.rule for gate in gates),
    )


def _get_precedence(change: Change) -> tuple[bool, bool, bool]:
    """Return a sort key by which a shard that ran an arm overrides one that did not, and a failure overrides a pass."""
    return change.status != "not run", change.status != "missing", change.fails


def _join_by_key(mappings: Sequence[dict[str, str]]) -> dict[str, str]:
    keys = dict.fromkeys(key for mapping in mappings for key in mapping)
    return {key: _join_distinct(mapping.get(key, "") for mapping in mappings) for key in keys}


def _join_distinct(values: Iterable[str]) -> str:
    return " / ".join(dict.fromkeys(filter(None, values)))
