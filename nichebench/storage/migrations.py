"""Fills in what the earlier writers of format 1 left implicit, so that no other module handles an old file.

Every step is idempotent, and leaves the files that this version writes unchanged. History files need no migration.
"""

import re

from msgspec.structs import replace

from .schema import Case, Change, Gate, Panel, RankPanel, Results, StoredArm

_XDIST_GROUP_SUFFIX = re.compile(r"(?<=[\w\]])@[^\[\]/:]*$")


def migrate_results(results: Results) -> Results:
    """Return a copy of `results` with explicit seeds, directions and gate failures, and without xdist groups."""
    seed_option = results.provenance.options.get("seed", "")
    # A baseline has no seed option, and a merged file may join several.
    session_seed = int(seed_option) if seed_option.isdecimal() else None
    return replace(
        results,
        claims=[_migrate_case(case, session_seed) for case in results.claims],
        not_run=[_migrate_case(case, session_seed) for case in results.not_run],
        exhibits=[replace(exhibit, panels=list(map(_migrate_panel, exhibit.panels))) for exhibit in results.exhibits],
        gate=_migrate_gate(results.gate) if results.gate else None,
    )


def strip_xdist_group(nodeid: str) -> str:
    """Return `nodeid` without the suffix "@group" that xdist's loadgroup mode appends."""
    return _XDIST_GROUP_SUFFIX.sub("", nodeid)


def _migrate_case(case: Case, session_seed: int | None) -> Case:
    arms = [_migrate_arm(arm, case, session_seed) for arm in case.arms]
    decision = case.decision
    if decision and decision.test == "mean" and decision.statistic == "shift":
        decision = replace(decision, statistic="mean")
    return replace(case, nodeid=strip_xdist_group(case.nodeid), arms=arms, decision=decision)


def _migrate_arm(arm: StoredArm, case: Case, session_seed: int | None) -> StoredArm:
    if arm.parts:
        return replace(arm, parts=[_migrate_arm(part, case, session_seed) for part in arm.parts])
    if arm.first_seed is None and arm.kind == "runs":
        arm = replace(arm, first_seed=session_seed)
    if arm.is_declared is None:
        arm = replace(arm, is_declared=_infer_is_declared(arm, case))
    return arm


def _infer_is_declared(arm: StoredArm, case: Case) -> bool:
    """Return whether the direction of an arm without `is_declared` came from the user or a task.

    A built-in arm has a task, which declares it. A function's direction was inferred from its claim, unless it was
    tracked with `higher_is_better=True`. A baseline marks every case as tracked, but has no statements.
    """
    if arm.higher_is_better is None:
        return False
    is_tracked = case.verdict == "tracked" and bool(case.statement)
    return bool(arm.task) or (is_tracked and arm.higher_is_better)


def _migrate_panel(panel: Panel) -> Panel:
    """Give a panel with a critical difference the maximal groups of mean ranks that lie within it."""
    if not isinstance(panel, RankPanel) or (difference := panel.critical_difference) is None:
        return panel
    ranks, groups = panel.mean_ranks, list[list[str]]()
    for first_rank in ranks.values():
        group = [name for name, rank in ranks.items() if 0 <= rank - first_rank <= difference]
        if len(group) > 1 and not (groups and group[-1] in groups[-1]):
            groups.append(group)
    return replace(panel, groups=groups)


def _migrate_gate(gate: Gate) -> Gate:
    return replace(gate, changes=list(map(_migrate_change, gate.changes)))


def _migrate_change(change: Change) -> Change:
    # Rule 1 did not store `fails`. A merged gate has its shards' highest rule, so `Gate.rule` cannot select this step.
    return replace(change, nodeid=strip_xdist_group(change.nodeid), fails=change.fails or change.status == "worse")
