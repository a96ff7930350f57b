"""Renders results as Markdown, for a pull request or a code host."""

import re
from collections.abc import Iterable, Sequence

from ..storage.schema import Case, Provenance, Results, ResultsPanel
from . import adapters, formatting, gate_formatting, overview, results_text
from .findings import STATUS_SYMBOLS, Finding, Section, group_by_paper, list_table_panels


def render_results(results: Results) -> str:
    """Return the report as Markdown."""
    sections = group_by_paper(results)
    doubtful_nodeids = adapters.get_false_discoveries(results).doubtful_nodeids
    blocks = [
        "# What held?",
        *_render_alerts(results),
        _render_counts(sections),
        overview.LEGEND,
        _escape_text(f"Cases: {formatting.format_verdict_counts(results)}. {_format_provenance(results.provenance)}"),
        *_render_highlights("The headline", overview.list_headline_findings(sections)),
        *_render_highlights("What fails", overview.list_failing_findings(sections)),
    ]
    for section in sections:
        blocks += _render_section(section, doubtful_nodeids)
    return formatting.join_nonempty("\n\n", *blocks) + "\n"


def render_results_table(panel: ResultsPanel) -> str:
    """Return a results table with its caption."""
    return results_text.render_markdown(panel, _escape_text)


def _render_alerts(results: Results) -> list[str]:
    blocks = []
    if notice := overview.get_incomplete_notice(results):
        blocks.append(f"**{notice.title}** {notice.explanation}")
    if failures := overview.list_failures(results):
        rows = [(failure.title, failure.location, failure.cause) for failure in failures]
        blocks.append(f"**pytest failed: {formatting.format_count(len(failures), 'failure')}**")
        blocks.append(_render_table(("what", "where", "why"), rows))
    if gate := results.gate:
        change_rows = [
            (change.status, change.nodeid, change.arm, gate_formatting.format_change(change))
            for change in gate_formatting.list_notable_changes(gate)
        ]
        blocks.append(f"**{_escape_text(gate_formatting.format_headline(gate))}**")
        blocks.append(_render_table(("status", "test", "arm", "change"), change_rows))
        blocks += map(_escape_text, gate_formatting.format_remarks(gate))
    return blocks


def _render_counts(sections: list[Section]) -> str:
    statuses = overview.list_statuses(sections)
    rows = [
        [
            section.paper.name,
            *(str(section.status_counts.get(status, 0)) for status in statuses),
            "; ".join(overview.list_caveats(section)),
        ]
        for section in sections
        if section.findings
    ]
    return _render_table(["findings", *(f"{STATUS_SYMBOLS[status]} {status}" for status in statuses), ""], rows)


def _render_highlights(title: str, findings: list[Finding]) -> list[str]:
    items = []
    for finding in findings:
        details = f"({finding.paper.name}): {_format_status(finding)}. {overview.format_evidence(finding)}"
        items.append(f"- **{_escape_text(finding.first_case.statement)}** {_escape_text(details)}")
    return [f"## {title}", "\n".join(items)] if items else []


def _render_section(section: Section, doubtful_nodeids: set[str]) -> list[str]:
    finding_rows = [
        (_format_status(finding), finding.first_case.statement, finding.first_case.source, finding.verdict_summary)
        for finding in section.findings
    ]
    case_rows = [
        _format_case_row(case, case.nodeid in doubtful_nodeids)
        for finding in section.findings
        for case in finding.executed_cases
    ]
    blocks = [
        f"## {_escape_text(section.paper.name)}",
        _escape_text(section.paper.note),
        _render_table(("", "finding", "source", "cases"), finding_rows),
    ]
    if case_rows:
        case_table = _render_table(("case", "verdict", "medians", "effect"), case_rows)
        blocks += ["<details><summary>Cases</summary>", case_table, "</details>"]
    for exhibit in section.exhibits:
        blocks += map(render_results_table, results_text.list_results_panels(exhibit))
        for panel in list_table_panels(exhibit):
            blocks.append("### " + _escape_text(f"{exhibit.source} ({panel.title})"))
            blocks.append(_render_table(panel.header, formatting.format_panel_rows(panel)))
    return blocks


def _format_case_row(case: Case, is_doubtful: bool) -> tuple[str, ...]:
    verdict: str = case.verdict
    if is_doubtful:
        verdict += " (in doubt)"
    if case.failed:
        verdict += " (FAILED)"
    averages = " against ".join(f"{arm.name}: {formatting.format_average(arm, case)}" for arm in case.arms)
    if (average := adapters.get_tested_average(case)) != "median":
        averages += f" ({average}s)"
    return case.title, verdict, averages, formatting.format_effect(case)


def _format_provenance(provenance: Provenance) -> str:
    fields = {name.replace("budget", "profile"): value for name, value in provenance.options.items()}
    fields |= {"commit": provenance.commit, "CPU": provenance.cpu, "date": provenance.date}
    return " ".join(f"{name[0].upper()}{name[1:]}: {value}." for name, value in fields.items() if name and value)


def _format_status(finding: Finding) -> str:
    text = f"{STATUS_SYMBOLS[finding.status]} {finding.status}"
    if finding.stored:
        text += f" ({finding.stored_label})"
    if finding.overturned_label:
        text += f"; {finding.overturned_label}"
    if finding.has_unmatched_figure:
        text += "; ≠ published figure not matched"
    return text


def _render_table(header: Sequence[str], rows: Sequence[Iterable[str]]) -> str:
    if not rows:
        return ""
    return "\n".join(f"| {' | '.join(map(_escape_text, row))} |" for row in [header, ["---"] * len(header), *rows])


def _escape_text(text: str) -> str:
    """Escape Markdown, HTML and mentions. An underscore inside a word is never emphasis, and needs no escape."""
    escaped = re.sub(r"[\\`*\[\]|#~$]|(?<!\w)_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("@", "@&#8203;")
