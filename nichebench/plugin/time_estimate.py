"""Estimates the remaining time of a pytest run from the tests' durations in an earlier run with a cold cache."""

import statistics
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

import pytest

PRIOR_SECONDS = 60.0  # the weight of the prior that this run is as fast as the stored one


class RemainingTimeEstimator:
    """Scales the stored durations of the unfinished tests by this run's ratio of measured to stored time."""

    def __init__(self, nodeids: Sequence[str], stored_durations: Mapping[str, float], worker_count: int) -> None:
        known_durations = [stored_durations[nodeid] for nodeid in nodeids if nodeid in stored_durations]
        default_duration = statistics.fmean(known_durations or [1])
        self._expected_durations = {nodeid: stored_durations.get(nodeid, default_duration) for nodeid in nodeids}
        self._prior_seconds = PRIOR_SECONDS if known_durations else 0.0
        self._worker_count = worker_count
        self._start_times: dict[str, float] = {}
        self.measured_durations: dict[str, float] = defaultdict(float)

    def add_report(self, report: pytest.TestReport) -> None:
        if report.nodeid not in self._expected_durations or hasattr(report, "context"):  # a subtest is part of its test
            return
        if report.when == "setup" and report.passed:
            self._start_times[report.nodeid] = time.monotonic()
        else:
            self.measured_durations[report.nodeid] += report.duration

    def estimate_seconds(self) -> float | None:
        """Return the remaining time, or None without data. A test that is overdue by t seconds counts t more."""
        expected_seconds = sum(self._expected_durations[nodeid] for nodeid in self.measured_durations)
        if not (expected_total := self._prior_seconds + expected_seconds):
            return None
        time_ratio = (self._prior_seconds + sum(self.measured_durations.values())) / expected_total
        now = time.monotonic()
        remaining_times = [
            abs(time_ratio * duration - (now - self._start_times.get(nodeid, now)))
            for nodeid, duration in self._expected_durations.items()
            if nodeid not in self.measured_durations
        ]
        return sum(remaining_times) / (min(self._worker_count, len(remaining_times)) or 1)

    def format_estimate(self) -> str:
        if (seconds := self.estimate_seconds()) is None:
            return "time left not yet known"
        if seconds >= 7200:
            return f"about {seconds / 3600:.1f} h left"
        return f"about {seconds / 60:.0f} min left" if seconds >= 60 else "under a minute left"

    def get_longest_running_nodeid(self) -> str:
        """Return the node id of the running test that started first, or "" between tests."""
        return next((nodeid for nodeid in self._start_times if nodeid not in self.measured_durations), "")
