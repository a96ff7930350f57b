"""Groups cases into findings, and findings into a section for each paper."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from ..analysis.classification import classify_finding
from ..storage.node_ids import split_nodeid
from ..storage.schema import Case, Change, Exhibit, Paper, Results, StoredFinding, TablePanel

# In display order. The symbols ensure that color is never the only indicator.
STATUS_SYMBOLS = {
    "holds": "✓",
    "holds where decided": "◐",
    "fails in some cases": "◪",
    "fails": "✗",
    "undecided": "?",
    "regressed": "▼",
    "error": "!",
    "test failed": "!",
    "tracked": "=",
    "not run": "–",
}
STATUS_BY_VERDICT = {"supported": "holds", "contradicted": "fails", "inconclusive": "undecided"}


@dataclass(eq=False)
class Finding:
    """One test, with all its cases."""

    cases: list[Case]  # those that ran come first
    paper: Paper
    audited_by: list["Finding"] = field(default_factory=list)
    audited_finding: "Finding | None" = None
    is_regressed: bool = False
    stored: StoredFinding | None = None

    @property
    def first_case(self) -> Case:
        return self.cases[0]

    @cached_property
    def executed_cases(self) -> list[Case]:
        return [case for case in self.cases if case.verdict != "not run"]

    @property
    def contradicted_cases(self) -> list[Case]:
        return [case for case in self.cases if case.verdict == "contradicted"]

    @property
    def is_headline(self) -> bool:
        return any(case.headline for case in self.cases)

    @property
    def has_unmatched_figure(self) -> bool:
        return any(not check.is_matched for case in self.executed_cases for check in case.figure_checks)

    @cached_property
    def status(self) -> str:
        return classify_finding(
            [case.verdict for case in self.executed_cases],
            holds_with=self.first_case.holds_with,
            is_regressed=self.is_regressed,
            has_failed_test=any(case.failed for case in self.executed_cases),
        )

    @property
    def overturned_by(self) -> list["Finding"]:
        """The audits that contradict a case whose matching case here is supported or inconclusive."""
        uncontradicted_cases = [case for case in self.cases if case.verdict in ("supported", "inconclusive")]
        return [
            audit
            for audit in self.audited_by
            if any(
                _have_matching_parameters(audit_case, case)
                for audit_case in audit.contradicted_cases
                for case in uncontradicted_cases
            )
        ]

    @property
    def paper_label(self) -> str:
        """The paper's name, as it appears in a sentence."""
        return self.paper.called or self.paper.name

    @property
    def verdict_summary(self) -> str:
        """The number of cases with each verdict, as text."""
        counts = Counter(case.verdict for case in self.cases)
        return ", ".join(f"{count} {verdict}" for verdict, count in counts.items())

    @property
    def holds_with_note(self) -> str:
        """The claimed and the actual number of supported cases, or "" if the finding claims all of its cases."""
        if not (required_count := self.first_case.holds_with):
            return ""
        supported_count = sum(case.verdict == "supported" for case in self.cases)
        return f"It claims to hold in only {required_count}, and does in {supported_count}."

    @property
    def stored_label(self) -> str:
        """The status in the stored results, labeled as stored, or "" without one."""
        if not self.stored:
            return ""
        return f"{get_stored_prefix(self.stored)}: {STATUS_SYMBOLS.get(self.stored.status, '')} {self.stored.status}"

    @property
    def overturned_label(self) -> str:
        """The papers whose audits overturn this finding, or "" if none does."""
        names = dict.fromkeys(audit.paper_label for audit in self.overturned_by)
        return f"⚑ overturned by {' and '.join(names)}" if names else ""

    def find_matching_case(self, other_case: Case) -> Case | None:
        """Return the case with the parameters of another finding's case, preferring a contradicted one."""
        matches = [case for case in self.executed_cases if _have_matching_parameters(case, other_case)]
        return min(matches, key=lambda case: case.verdict != "contradicted", default=None)


@dataclass
class Section:
    """The findings and exhibits of one source."""

    paper: Paper
    findings: list[Finding] = field(default_factory=list)
    exhibits: list[Exhibit] = field(default_factory=list)

    @property
    def status_counts(self) -> dict[str, int]:
        counts = Counter(finding.status for finding in self.findings)
        return {status: counts[status] for status in STATUS_SYMBOLS if counts[status]}


def get_stored_prefix(stored: StoredFinding) -> str:
    """Return the words that mark a status as stored."""
    return "stored at full size" if stored.profile == "paper" else "stored"


def list_table_panels(exhibit: Exhibit) -> list[TablePanel]:
    """Return the panels of `exhibit` that are tables."""
    return [panel for panel in exhibit.panels if isinstance(panel, TablePanel)]


def group_by_paper(results: Results) -> list[Section]:
    """Return a section for each paper, which a source names before its first comma, or else for each file."""
    papers = {paper.name: paper for paper in results.papers}
    sections: dict[str, Section] = {}

    def get_section(entry: Case | Exhibit) -> Section:
        name = entry.source.partition(",")[0] or split_nodeid(entry.nodeid)[0]
        return sections.setdefault(name, Section(papers.get(name, Paper(name))))

    cases_by_test: dict[str, list[Case]] = defaultdict(list)
    for case in sorted([*results.claims, *results.not_run], key=_get_case_sort_key):
        cases_by_test[case.finding].append(case)
    findings = [Finding(cases, get_section(cases[0]).paper) for cases in cases_by_test.values()]
    findings.sort(key=_get_finding_sort_key)
    by_test_name = {finding.first_case.finding.rpartition("::")[2]: finding for finding in findings}
    regressed_nodeids = {
        nodeid for nodeid, changes in group_changes_by_case(results).items() if any(change.fails for change in changes)
    }
    for finding in findings:
        finding.is_regressed = any(case.nodeid in regressed_nodeids for case in finding.cases)
        finding.stored = results.stored_findings.get(finding.first_case.finding)
        sections[finding.paper.name].findings.append(finding)
        if audited_finding := by_test_name.get(finding.first_case.audits):
            finding.audited_finding = audited_finding
            audited_finding.audited_by.append(finding)
    for exhibit in sorted(results.exhibits, key=lambda exhibit: _get_natural_sort_key(exhibit.source)):
        get_section(exhibit).exhibits.append(exhibit)
    return sorted(sections.values(), key=_get_section_sort_key)


def summarize_findings(results: Results) -> dict[str, StoredFinding]:
    """Return the status of each finding that ran, by the node id of its test."""
    profile = results.provenance.options.get("budget", "")
    return {
        finding.first_case.finding: StoredFinding(finding.status, finding.verdict_summary, profile)
        for section in group_by_paper(results)
        for finding in section.findings
        if finding.executed_cases
    }


def group_changes_by_case(results: Results) -> dict[str, list[Change]]:
    """Return the arms that differ from the baseline or are missing, by node id."""
    changes = defaultdict(list)
    for change in results.gate.changes if results.gate else []:
        if change.status in ("worse", "changed", "better", "missing"):
            changes[change.nodeid].append(change)
    return dict(changes)


def _have_matching_parameters(first: Case, second: Case) -> bool:
    """Return whether one case has all parameters of the other. pytest joins them with "-"."""
    first_parameters, second_parameters = (set(filter(None, case.name.split("-"))) for case in (first, second))
    return first_parameters <= second_parameters or second_parameters <= first_parameters


def _get_case_sort_key(case: Case) -> tuple[bool, list[str | int]]:
    return case.verdict == "not run", _get_natural_sort_key(case.name)


def _get_finding_sort_key(finding: Finding) -> tuple[list[str | int], int]:
    return _get_natural_sort_key(finding.first_case.nodeid.partition("::")[0]), finding.first_case.line


def _get_section_sort_key(section: Section) -> tuple[bool, bool, list[str | int]]:
    has_headline = any(finding.is_headline for finding in section.findings)
    return section.paper.own, not has_headline, _get_natural_sort_key(section.paper.name)


def _get_natural_sort_key(text: str) -> list[str | int]:
    """Return a key that sorts F3 before F13."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,18})", text))]
