"""Prints periodic progress lines. Each process logs its runs, one byte each, in a file that the controller reads."""

import contextlib
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path

INTERVAL_SECONDS = 15.0
_RUN_LOG_NAME = "runs.log"
_NOTICE_LOG_NAME = "notices.log"
_COMPUTED = b"c"
_READ_FROM_CACHE = b"r"


def log_run(scratch_directory: Path, is_computed: bool) -> None:
    with contextlib.suppress(OSError), (scratch_directory / _RUN_LOG_NAME).open("ab") as run_log:
        run_log.write(_COMPUTED if is_computed else _READ_FROM_CACHE)


def log_notice(scratch_directory: Path, notice: str) -> None:
    """Keep `notice` for the terminal summary. It may quote an exception, so it is not part of the results."""
    with contextlib.suppress(OSError), (scratch_directory / _NOTICE_LOG_NAME).open("ab") as notice_log:
        notice_log.write(" ".join(notice.split()).encode(errors="replace") + b"\n")


def read_notices(scratch_directory: Path) -> list[str]:
    path = scratch_directory / _NOTICE_LOG_NAME
    return list(dict.fromkeys(path.read_text(encoding="utf-8").splitlines())) if path.exists() else []


def format_run_counts(scratch_directory: Path) -> str:
    path = scratch_directory / _RUN_LOG_NAME
    run_log = path.read_bytes() if path.exists() else b""
    return f"{run_log.count(_COMPUTED):,} runs computed, {run_log.count(_READ_FROM_CACHE):,} read from the cache"


class ProgressPrinter:
    """Prints a status line from a background thread. Create it while output capture is off: it duplicates stdout."""

    def __init__(self, get_status: Callable[[], str]) -> None:
        self._get_status = get_status
        self._stdout_descriptor = os.dup(1)
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._print_lines, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop_event.set()
        self._thread.join()

    def _print_lines(self) -> None:
        start_time = time.monotonic()
        with contextlib.suppress(OSError), os.fdopen(self._stdout_descriptor, "wb", buffering=0) as terminal:
            while not self._stop_event.wait(INTERVAL_SECONDS):
                minutes, seconds = divmod(int(time.monotonic() - start_time), 60)
                terminal.write(f"\n[{minutes}:{seconds:02}] {self._get_status()} ".encode())
