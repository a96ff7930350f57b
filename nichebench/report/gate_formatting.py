"""Formats the result of the regression gate as text."""

from collections import Counter
from pathlib import PurePath

from ..storage.schema import Change, Gate
from .formatting import format_count, format_number, format_p, join_nonempty


def format_headline(gate: Gate) -> str:
    """Return the gate's outcome, with the number of arms in each status."""
    counts = Counter(change.status for change in gate.changes)
    items = [f"{count} {status}" for status, count in counts.most_common()]
    if gate.partial:
        items.append("a partial run")
    if gate.failed:
        outcome = "REGRESSION"
    elif counts["unchanged"] or counts["better"]:
        outcome = "No regression"
    else:
        outcome = "Nothing was checked"
    return f"{outcome} against {gate.baseline}: {', '.join(items) or 'no arms'}"


def list_notable_changes(gate: Gate) -> list[Change]:
    """Return the changes to display, failures first."""
    changes = [
        change
        for change in gate.changes
        if change.status != "not run" and (change.status != "unchanged" or change.note)
    ]
    return sorted(changes, key=lambda change: not change.fails)


def format_change(change: Change) -> str:
    """Return the statistic before and after, the p-value and the note of `change`."""
    if change.status == "unchecked":
        return "say which way is better, with higher_is_better="
    values = p_value = ""
    if change.status in ("worse", "changed", "better", "unchanged"):
        before, after = _format_distinctly(change.before, change.after)
        values = f"{change.statistic} {before} -> {after}"
    if change.p is not None:
        p_value = f"corrected p {format_p(change.p, prefix='= ')}"
        if change.runs:
            p_value += f" ({change.runs} runs, {'same' if change.is_paired else 'other'} seeds)"
    return join_nonempty(", ", values, p_value, change.note)


def format_remarks(gate: Gate) -> list[str]:
    """Return sentences on the identical arms, and on how to resolve a failure."""
    remarks = []
    if identical_count := sum(change.is_identical for change in gate.changes):
        verb = "is" if identical_count == 1 else "are"
        remarks.append(f"{format_count(identical_count, 'arm')} {verb} identical to the baseline.")
    if gate.partial:
        remarks.append("The run stopped before every claim had run, so it cannot pass.")
    failed_statuses = {change.status for change in gate.changes if change.fails}
    if "changed" in failed_statuses:
        remarks.append(
            "An arm without a direction fails on a change either way. "
            "To declare one, give higher_is_better=True or False to nb.Arm or claim.track."
        )
    if failed_statuses - {"error"}:
        path = PurePath(gate.baseline)
        name = path.name.removesuffix(".json")
        is_named = name == gate.baseline or path.parent.name == "baselines"
        remarks.append(f"If this is intended, accept it: pytest --nichebench-accept={name if is_named else 'NAME'}")
    return remarks


def format_lines(gate: Gate) -> list[str]:
    """Return the gate's result as lines for the terminal."""
    changes = [
        f"{change.status:<8}{join_nonempty(', ', change.nodeid, change.arm)}  {format_change(change)}".rstrip()
        for change in list_notable_changes(gate)
    ]
    differences = [f"differs in {difference}" for difference in gate.differences]
    return [format_headline(gate), *changes, *format_remarks(gate), *differences]


def _format_distinctly(before: float | None, after: float | None) -> tuple[str, str]:
    """Return both values with enough digits to distinguish them."""
    for digits in range(4, 12):
        texts = format_number(before, digits=digits), format_number(after, digits=digits)
        if before == after or texts[0] != texts[1]:
            break
    return texts
