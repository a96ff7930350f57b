"""Prints the verdicts and the gate's outcome in pytest's terminal summary."""

from typing import Any

import pytest

from ..report import formatting, gate_formatting
from ..storage.conversion import list_task_arms
from ..storage.schema import Case, Change, Gate, Results

_VERDICT_COLORS = {"supported": "green", "contradicted": "purple", "inconclusive": "yellow", "error": "red"}
_GATE_FAILURE_PREFIXES = ("REGRESSION", "worse", "changed", "missing", "error")


def print_results(terminal: Any, run_results: Results, run_counts: str, notices: list[str]) -> None:
    """Print a line for each claim, the totals with the text `run_counts`, the `notices` and the gate."""
    for case in run_results.claims:
        _print_case(terminal, case)
    terminal.line(f"{formatting.format_verdict_counts(run_results)}; {run_counts}", bold=True)
    for notice in notices:
        terminal.line(notice, yellow=True)
    if run_results.gate:
        _print_gate(terminal, run_results.gate)


def _print_case(terminal: Any, case: Case) -> None:
    color = "red" if case.failed else _VERDICT_COLORS.get(case.verdict, "cyan")
    terminal.write(f"{case.verdict:<13}", **{color: True})
    terminal.line(f"{case.title.removeprefix('test_')}  {formatting.format_effect(case)}".rstrip())
    for arm in list_task_arms(case):
        if tuning := arm.tuning:
            settings = formatting.format_count(len(tuning.trials), "setting")
            runs = formatting.format_count(tuning.run_count, "run")
            terminal.line(f"{'':<13}tuned: {arm.name} chose {tuning.chosen_setting} from {settings} in {runs}")
    for note in case.notes:
        terminal.line(f"{'':<13}note: {note}", yellow=True)


def _print_gate(terminal: Any, gate: Gate) -> None:
    for line in gate_formatting.format_lines(gate):
        terminal.line(line, red=line.startswith(_GATE_FAILURE_PREFIXES))
    # The tests themselves passed, so pytest's last line would otherwise show no failure.
    if reports := [_to_test_report(change) for change in gate.changes if change.fails]:
        terminal.stats["regressed"] = reports


def _to_test_report(change: Change) -> pytest.TestReport:
    """Wrap `change` in a report, since other plugins expect reports in `terminal.stats`."""
    path, _, name = change.nodeid.partition("::")
    return pytest.TestReport(
        nodeid=change.nodeid, location=(path, None, name), keywords={}, outcome="failed", longrepr=None, when="teardown"
    )
