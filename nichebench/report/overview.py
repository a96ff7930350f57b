"""The content at the top of every report: pytest's failures, each paper's counts, and the main findings."""

from collections import Counter
from typing import NamedTuple

from ..analysis.classification import EVIDENCE_STATUSES
from ..storage.schema import Case, Results
from . import adapters, formatting
from .findings import STATUS_SYMBOLS, Finding, Section, get_stored_prefix

MAX_FAILING_FINDINGS = 12
LEGEND = (
    "A finding holds if all its cases that ran are supported, or as many as it claims, and holds where decided if the "
    "rest are inconclusive. With a contradicted case it fails in some cases, or fails if none is supported."
)


class Notice(NamedTuple):
    title: str
    explanation: str


class Failure(NamedTuple):
    title: str
    location: str
    cause: str
    case: Case | None = None


def get_incomplete_notice(results: Results) -> Notice | None:
    """Return a warning if `results` are from a pytest run that is unfinished or stopped early."""
    if running := results.running:
        progress = f"{running.done:,} of {formatting.format_count(running.cases, 'case')} had finished"
        advice = "Reload for more. If nothing changes, pytest may have been killed."
        return Notice("pytest is still running.", f"At {results.provenance.date}, {progress}. {advice}")
    if results.partial:
        return Notice("This report is partial.", "pytest stopped before every case had run.")
    return None


def list_failures(results: Results) -> list[Failure]:
    """Return everything that failed pytest, except regressions."""
    failures = [Failure(problem.nodeid or "the run", problem.place, problem.message) for problem in results.problems]
    failures += [
        Failure(case.title, case.place, _explain_failure(case), case) for case in results.claims if case.failed
    ]
    return failures


def list_statuses(sections: list[Section]) -> list[str]:
    """Return the columns of the counts: the statuses that occur, and all of EVIDENCE_STATUSES if one of them does."""
    statuses = {status for section in sections for status in section.status_counts}
    if not statuses.isdisjoint(EVIDENCE_STATUSES):
        statuses.update(EVIDENCE_STATUSES)
    return [status for status in STATUS_SYMBOLS if status in statuses]


def list_caveats(section: Section) -> list[str]:
    """Return notes on the counts: cases that did not run, stored statuses, audits and published figures."""
    caveats = []
    case_count = sum(len(finding.cases) for finding in section.findings)
    executed_cases = [case for finding in section.findings for case in finding.executed_cases]
    if len(executed_cases) < case_count:
        caveats.append(f"{len(executed_cases):,} of {case_count:,} cases ran")
    if stored_findings := [finding.stored for finding in section.findings if finding.stored]:
        counts = Counter(finding.status for finding in stored_findings)
        summary = ", ".join(f"{counts[status]} {status}" for status in STATUS_SYMBOLS if counts[status])
        caveats.append(f"{get_stored_prefix(stored_findings[0])}: {summary}")
    if auditors := dict.fromkeys(audit.paper_label for finding in section.findings for audit in finding.audited_by):
        overturned_count = sum(bool(finding.overturned_by) for finding in section.findings)
        caveats.append(f"⚑ {overturned_count} overturned by {' and '.join(auditors)}")
    return caveats + _list_figure_caveats(executed_cases)


def list_headline_findings(sections: list[Section]) -> list[Finding]:
    """Return the findings that are marked as headlines."""
    return [finding for section in sections for finding in section.findings if finding.is_headline]


def list_failing_findings(sections: list[Section]) -> list[Finding]:
    """Return the findings that have a contradicted case and are not headlines."""
    return [
        finding
        for section in sections
        for finding in section.findings
        if finding.contradicted_cases and not finding.is_headline
    ]


def select_example_case(finding: Finding) -> Case | None:
    """Return the case with the median effect among the contradicted ones, or else those of the most common verdict."""
    decided_cases = [case for case in finding.executed_cases if case.decision]
    counts = Counter(sorted(case.verdict for case in decided_cases))  # sorted, so that "inconclusive" wins a tie
    cases = finding.contradicted_cases or [
        case for case in decided_cases if case.verdict == counts.most_common(1)[0][0]
    ]
    if not cases:
        return None
    return sorted(cases, key=adapters.get_claimed_change)[(len(cases) - 1) // 2]


def format_evidence(finding: Finding) -> str:
    """Return the verdicts of the finding's cases, and the averages and the shift of one example."""
    sentences = [f"{finding.verdict_summary}."] if len(finding.cases) > 1 else []
    sentences.append(finding.holds_with_note)
    if case := select_example_case(finding):
        case = adapters.get_deciding_case(case)
        a, b = (
            arm.name if adapters.is_constant(arm) else f"{formatting.format_average(arm, case)} for {arm.name}"
            for arm in case.arms
        )
        average, measure = adapters.get_tested_average(case), case.arms[0].measure
        statistic = f"{average} {measure}"
        if average == "rate":
            statistic = "rate" if measure == "value" else f"rate of {measure}"
        prefix = f"In {case.name} ({case.verdict}), the" if case.name else "The"
        effect = f"the {formatting.get_effect_name(case)} is {formatting.format_shift(case)}"
        effect = formatting.join_nonempty("; ", effect, formatting.format_opposing_means(case))
        sentences.append(f"{prefix} {statistic} is {a}, against {b}; {effect}.")
    return formatting.join_nonempty(" ", *sentences)


def _list_figure_caveats(cases: list[Case]) -> list[str]:
    with_figures = [case for case in cases if any(not isinstance(figure, str) for figure in case.published.values())]
    checks = [check for case in cases for check in case.figure_checks]
    if not checks:
        return ["published figures not checked"] if with_figures else []
    unmatched_count = sum(not check.is_matched for check in checks)
    caveats = [f"we miss {unmatched_count} of {formatting.format_count(len(checks), 'published figure')}"]
    if unchecked_count := sum(not case.figure_checks for case in with_figures):
        caveats.append(f"those of {formatting.format_count(unchecked_count, 'case')} are not checked")
    return caveats


def _explain_failure(case: Case) -> str:
    if case.verdict == "error":
        return formatting.format_effect(case)
    return f"{case.verdict}, but expected {' or '.join(case.expect)}; {formatting.format_effect(case)}"
