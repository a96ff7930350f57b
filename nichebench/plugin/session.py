"""The controller's session: it receives the test reports, then runs the end-of-session stages."""

import shutil
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import pytest

from ..report import html
from ..storage.schema import Problem, Results
from . import durations, options
from .aggregator import ResultsAggregator
from .expectation_writer import write_expectations
from .failures import AnyReport, hide_home_directory
from .gating import GateController
from .monitor import RunMonitor
from .payload import Payload
from .progress import format_run_counts, read_notices
from .terminal_summary import print_results
from .time_estimate import RemainingTimeEstimator

_NON_FAILURE_EXIT_CODES = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED, pytest.ExitCode.INTERRUPTED)


class ControllerSession:
    """Exists only in the controller, and only once a payload has arrived or if the gate is enabled."""

    def __init__(self, config: pytest.Config, scratch_directory: Path, failed_reports: Sequence[AnyReport]) -> None:
        self.gate_controller = GateController(config)
        self._config = config
        self._scratch_directory = scratch_directory
        self._failed_reports = failed_reports
        self._aggregator = ResultsAggregator(config, failed_reports)
        self._monitor: RunMonitor | None = None
        self._lock = threading.RLock()  # the monitor's threads read the aggregator
        self._rerun_nodeids: set[str] = set()
        self._results: Results | None = None
        self._messages: list[str] = []
        self._errors: list[str] = []

    def add_report(self, report: pytest.TestReport) -> None:
        with self._lock:
            if hasattr(report, "nichebench"):
                payload = msgspec.json.decode(report.nichebench, type=Payload)
                self._aggregator.add_payload(report.nodeid, payload)
                if payload.run_plan:
                    self._start_monitor(payload.run_plan.queued_nodeids)
            self._drop_rerun_properties(report)
            self._aggregator.add_outcome(report)
            if self._monitor:
                self._monitor.add_report(report)

    def finish(self, session: pytest.Session) -> None:
        """Build the final results and run the stages. Fail `session` on a regression, or if a stage failed."""
        self._stop_monitor()
        if self._config.option.collectonly or self._config.option.setuponly:
            return
        if self._has_results():
            self._results = self._build_final_results(session.exitstatus)
            self._run_stages(self._results)
        elif options.is_gating(self._config):
            self._errors.append("no test ran, so there is nothing to save or compare")
        has_regressed = self._results and self._results.gate and self._results.gate.failed
        if (self._errors or has_regressed) and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def print_summary(self, terminal: Any) -> None:
        if self._results or self._errors:
            terminal.section("nichebench")
        if self._results:
            run_counts, notices = format_run_counts(self._scratch_directory), read_notices(self._scratch_directory)
            print_results(terminal, self._results, run_counts, notices)
        for message in self._messages:
            terminal.line(message)
        for error in self._errors:
            terminal.line(f"error: {error}", red=True)

    def close(self) -> None:
        self._stop_monitor()
        shutil.rmtree(self._scratch_directory, ignore_errors=True)

    def _start_monitor(self, queued_nodeids: list[str]) -> None:
        if self._monitor or not queued_nodeids or self._config.option.setuponly:
            return
        try:
            stored_durations = durations.load_durations(self._config)
        except ValueError as error:
            stored_durations = {}
            self._messages.append(str(error))
        worker_count = len(getattr(self._config.option, "tx", ())) or 1
        estimator = RemainingTimeEstimator(queued_nodeids, stored_durations, worker_count)
        self._monitor = RunMonitor(self._config, self._scratch_directory, self._aggregator, estimator, self._lock)

    def _stop_monitor(self) -> None:
        if self._monitor:
            self._monitor.stop()

    def _drop_rerun_properties(self, report: pytest.TestReport) -> None:
        """Keep only the last attempt's verdict in JUnit XML, since pytest-rerunfailures logs every attempt."""
        if report.when == "setup":
            self._rerun_nodeids.discard(report.nodeid)
        if str(report.outcome) == "rerun":
            self._rerun_nodeids.add(report.nodeid)
        if report.nodeid in self._rerun_nodeids and hasattr(report, "nichebench"):
            report.user_properties = [entry for entry in report.user_properties if entry[0] not in ("verdict", "p")]

    def _has_results(self) -> bool:
        if self._monitor or self._aggregator.cases or self._aggregator.exhibits:
            return True
        return bool(self._aggregator.scopes) and options.is_gating(self._config)

    def _build_final_results(self, exit_status: int) -> Results:
        run_results = self._aggregator.build_results(is_interrupted=exit_status == pytest.ExitCode.INTERRUPTED)
        if not self._failed_reports and exit_status not in _NON_FAILURE_EXIT_CODES:
            run_results.problems.append(Problem("pytest failed outside any test: see its output"))
        return run_results

    def _run_stages(self, run_results: Results) -> None:
        """Run every stage even if an earlier one fails. The report is last, so that it shows their errors."""
        for stage in (
            self._check_regressions,
            self._save_baseline,
            self._save_expectations,
            self._save_durations,
            self._write_report,
        ):
            try:
                stage(run_results)
            except (ValueError, OSError) as error:
                self._errors.append(str(error))
                run_results.problems.append(Problem(hide_home_directory(str(error))))

    def _check_regressions(self, run_results: Results) -> None:
        self.gate_controller.check_regressions(run_results)

    def _save_baseline(self, run_results: Results) -> None:
        self._messages += self.gate_controller.save_baseline(run_results)

    def _save_expectations(self, _: Results) -> None:
        profile = self._config.option.nichebench_budget
        self._messages += write_expectations(self._aggregator.list_piloted_cases(), profile)

    def _save_durations(self, _: Results) -> None:
        if self._config.option.nichebench_save_durations and self._monitor:
            measured_durations = self._monitor.estimator.measured_durations
            path = durations.save_durations(self._config, measured_durations, self._aggregator.compute_seconds)
            self._messages.append(f"durations: {path}")

    def _write_report(self, run_results: Results) -> None:
        directory = options.get_report_directory(self._config)
        try:
            page_path = html.write_report(run_results, directory)
        except OSError as error:
            raise OSError(f"cannot write the report to {directory}: {error}") from None
        self._messages.append(f"report: {page_path}")
