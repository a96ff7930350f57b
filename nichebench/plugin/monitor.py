"""Keeps the progress lines and the live report up to date from the controller's records."""

from contextlib import AbstractContextManager
from pathlib import Path

import pytest

from ..storage.schema import Results
from . import options
from .aggregator import ResultsAggregator
from .live_report import LiveReport
from .progress import ProgressPrinter, format_run_counts
from .time_estimate import RemainingTimeEstimator


class RunMonitor:
    """Starts two background threads, which hold `lock` while they read `aggregator` and `estimator`."""

    def __init__(
        self,
        config: pytest.Config,
        scratch_directory: Path,
        aggregator: ResultsAggregator,
        estimator: RemainingTimeEstimator,
        lock: AbstractContextManager[object],
    ) -> None:
        self._scratch_directory = scratch_directory
        self._aggregator = aggregator
        self._lock = lock
        self.estimator = estimator
        self._headline_nodeids = {nodeid for nodeid, case in aggregator.cases.items() if case.headline}
        self._live_report = LiveReport(options.get_report_directory(config), self._build_snapshot)
        self._progress_printer: ProgressPrinter | None = None
        if terminal := config.pluginmanager.get_plugin("terminalreporter"):
            if self._live_report.page_path:
                terminal.write_line(f"nichebench: follow the run in {self._live_report.page_path}")
            self._progress_printer = ProgressPrinter(self._format_status)

    def add_report(self, report: pytest.TestReport) -> None:
        """Update the estimate, and invalidate the live report. It is rewritten at once after the last headline."""
        self.estimator.add_report(report)
        if report.when == "call" or report.failed:
            headlines = self._headline_nodeids
            is_last_headline = report.nodeid in headlines and headlines <= self._aggregator.finished_nodeids
            self._live_report.request_update(immediately=is_last_headline)

    def stop(self) -> None:
        """Join both threads. The caller must not hold the lock."""
        if self._progress_printer:
            self._progress_printer.stop()
        self._live_report.stop()

    def _build_snapshot(self) -> Results:
        with self._lock:
            return self._aggregator.build_results(is_running=True)

    def _format_status(self) -> str:
        with self._lock:
            status = (
                f"{format_run_counts(self._scratch_directory)}; "
                f"{len(self._aggregator.finished_nodeids)} of {len(self._aggregator.cases)} cases done, "
                f"{self.estimator.format_estimate()}"
            )
            running_test = self.estimator.get_longest_running_nodeid().partition("::")[2]
        return f"{status}; now {running_test}" if running_test else status
