"""Aggregates the payloads and outcomes of test reports into `Results`."""

from collections.abc import Sequence

import msgspec
import pytest

from ..storage import provenance, schema
from ..storage.schema import Case, Exhibit, Paper, Problem, Results, Scope, SessionProgress, StoredFinding
from . import options
from .failures import MAX_MESSAGE_LENGTH, AnyReport, hide_home_directory, read_failure_cause, read_failure_location
from .payload import Payload, PilotTarget, RunPlan


class ResultsAggregator:
    """The records that the controller has received. It is not thread-safe.

    Attributes:
        cases: The selected cases by pytest's node id, whether they have run or not.
        finished_nodeids: The keys of `cases` that have an outcome.
        compute_seconds: The time to compute each claim's runs, cached or not, by node id.
    """

    def __init__(self, config: pytest.Config, failed_reports: Sequence[AnyReport]) -> None:
        """`failed_reports` is not copied: the caller appends to it during the run."""
        self._config = config
        self._failed_reports = failed_reports
        self._excluded_cases: dict[str, Case] = {}
        self._papers: list[Paper] = []
        self._stored_findings: dict[str, StoredFinding] = {}
        self._pilot_targets: dict[str, PilotTarget] = {}
        self.cases: dict[str, Case] = {}
        self.exhibits: dict[str, Exhibit] = {}
        self.scopes: list[Scope] = []
        self.finished_nodeids: set[str] = set()
        self.compute_seconds: dict[str, float] = {}

    def add_payload(self, nodeid: str, payload: Payload) -> None:
        if payload.run_plan:
            self._add_run_plan(payload.run_plan)
        if payload.case:
            self.cases[nodeid] = payload.case
            self.compute_seconds[nodeid] = payload.compute_seconds
        if payload.exhibit:
            self.exhibits[payload.exhibit.nodeid] = payload.exhibit
        if payload.pilot_target:
            self._pilot_targets[nodeid] = payload.pilot_target

    def add_outcome(self, report: pytest.TestReport) -> None:
        """Mark the report's case as finished, and as failed if the report is. A crashed worker's has no payload."""
        case = self.cases.get(report.nodeid)
        if case is None or (report.when == "setup" and report.passed):
            return
        self.finished_nodeids.add(report.nodeid)
        redacted_message = getattr(report, "nichebench_message", "")
        if case.message and redacted_message and report.when != "teardown":  # this phase's payload has the original
            case.message = redacted_message
        if report.failed:
            case.failed = True
            case.place = read_failure_location(report)
            if case.verdict in ("not run", "tracked", *case.expect):  # the verdict did not cause the failure
                case.verdict = "error"
                report_text = hide_home_directory(report.longreprtext)[-MAX_MESSAGE_LENGTH:]
                case.message = case.message or redacted_message or report_text

    def list_piloted_cases(self) -> list[tuple[Case, PilotTarget]]:
        """Return the piloted cases that did not fail, each with the target of its expectation."""
        piloted_cases = [(self.cases[nodeid], target) for nodeid, target in self._pilot_targets.items()]
        return [(case, target) for case, target in piloted_cases if not case.failed]

    def build_results(self, *, is_interrupted: bool = False, is_running: bool = False) -> Results:
        """Return the results so far. They are partial if either argument is true, or if a case is unfinished."""
        unfinished_nodeids = self.cases.keys() - self.finished_nodeids
        unfinished_message = "This case has yet to run." if is_running else "pytest stopped before this case had run."
        cases_by_nodeid = dict(self._excluded_cases)
        for nodeid, case in self.cases.items():
            message = unfinished_message if nodeid in unfinished_nodeids else case.message
            cases_by_nodeid[case.nodeid] = msgspec.structs.replace(case, message=message)
        all_cases = [cases_by_nodeid[nodeid] for nodeid in sorted(cases_by_nodeid)]
        return Results(
            format=schema.FORMAT_VERSION,
            provenance=provenance.collect_provenance(self._config.rootpath, options.get_flags(self._config), all_cases),
            claims=[case for case in all_cases if case.verdict != "not run"],
            not_run=[case for case in all_cases if case.verdict == "not run"],
            exhibits=[self.exhibits[nodeid] for nodeid in sorted(self.exhibits)],
            partial=is_interrupted or is_running or bool(unfinished_nodeids),
            papers=self._papers,
            scopes=self.scopes,
            problems=self._build_problems(),
            running=SessionProgress(len(self.finished_nodeids), len(self.cases)) if is_running else None,
            stored_findings={
                case.finding: finding for case in all_cases if (finding := self._stored_findings.get(case.finding))
            },
        )

    def _add_run_plan(self, run_plan: RunPlan) -> None:
        self.cases = run_plan.cases | self.cases  # another worker may have finished some of them
        for case in run_plan.excluded_cases:
            case.message = "It runs only in the paper profile."
            self._excluded_cases[case.nodeid] = case
        self.scopes = [run_plan.scope]
        self._papers = run_plan.papers or self._papers
        self._stored_findings |= run_plan.stored_findings

    def _build_problems(self) -> list[Problem]:
        """Return the failures of everything that is not a claim."""
        return [
            Problem(read_failure_cause(report), report.nodeid, read_failure_location(report))
            for report in sorted(self._failed_reports, key=lambda report: report.nodeid)
            if report.nodeid not in self.cases
        ]
