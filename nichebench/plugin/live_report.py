"""Rewrites the report from a background thread while pytest runs."""

import contextlib
import threading
import time
from collections.abc import Callable
from pathlib import Path

from ..report import html
from ..storage.schema import Results

MIN_INTERVAL_SECONDS = 10.0
MAX_CPU_FRACTION = 0.02  # of one core


class LiveReport:
    """Writes the report on construction, so that an earlier run's report is not mistaken for this run's."""

    def __init__(self, directory: Path, build_snapshot: Callable[[], Results]) -> None:
        self._directory = directory
        self._build_snapshot = build_snapshot
        self._is_stale = False
        self._is_stopped = False
        self._wake_event = threading.Event()
        self.page_path = self._write_snapshot()
        self._thread = threading.Thread(target=self._run_update_loop, daemon=True)
        self._thread.start()

    def request_update(self, *, immediately: bool) -> None:
        """Have the report rewritten, either now or at the end of the current interval."""
        self._is_stale = True
        if immediately:
            self._wake_event.set()

    def stop(self) -> None:
        self._is_stopped = True
        self._wake_event.set()
        self._thread.join()

    def _run_update_loop(self) -> None:
        cpu_seconds = 0.0
        while not self._is_stopped:
            self._wake_event.wait(max(MIN_INTERVAL_SECONDS, cpu_seconds / MAX_CPU_FRACTION))
            self._wake_event.clear()
            if self._is_stale and not self._is_stopped:
                self._is_stale = False
                start_time = time.thread_time()
                self._write_snapshot()
                cpu_seconds = time.thread_time() - start_time

    def _write_snapshot(self) -> Path | None:
        with contextlib.suppress(OSError, ValueError):  # the final write reports these errors
            return html.write_report(self._build_snapshot(), self._directory)
        return None
