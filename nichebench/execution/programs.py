"""Runs an external program in a process group of its own, which ends with the run."""

import contextlib
import os
import platform
import signal
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from pathlib import Path

import platformdirs
import psutil

from ..core import file_locks
from . import processes, resources
from .signals import interrupt_on_sigterm

POLL_SECONDS = 0.05
TERMINATION_GRACE_SECONDS = 2  # between SIGTERM and SIGKILL, so that a launcher such as srun can end its remote job
LOG_LINE_PREFIX = "  log| "  # marks a program's output in an error message, so that stored files can omit it


class Program(ABC):
    """A function of the seed that only waits for another process, so threads can run its seeds in parallel."""

    parallel_runs: int | None
    settings: Mapping[str, object]

    @abstractmethod
    def identify_inputs(self) -> object:
        """Return all that the cache key must cover, including the digests of input files."""


def run_program(
    arguments: Sequence[str],
    *,
    working_directory: Path,
    stdout_path: Path,
    stderr_path: Path,
    timeout: float | None,
    parallel_runs: int | None,
) -> int | None:
    """Return the exit status, which is negative for a signal, or None after `timeout` seconds.

    Raises:
        OSError: If the program cannot be started.
        CancelledError: If `processes.cancel_work` ends the future that this call belongs to.
    """
    thread_count = max(1, resources.get_core_count() // parallel_runs) if parallel_runs else 1
    defaults = dict.fromkeys(resources.ONE_THREAD_ENVIRONMENT, str(thread_count)) | {"PYTHONUNBUFFERED": "1"}
    with (
        interrupt_on_sigterm(),
        _hold_slot(parallel_runs) if parallel_runs else contextlib.nullcontext(),
        stdout_path.open("wb") as stdout,
        stderr_path.open("wb") as stderr,
    ):
        start = time.monotonic()
        process = subprocess.Popen(
            arguments,
            cwd=working_directory,
            env=defaults | dict(os.environ),
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        try:
            while timeout is None or time.monotonic() - start < timeout:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    return process.wait(POLL_SECONDS)
                _raise_if_cancelled()
            return None
        finally:
            _end_process_group(process)


def _raise_if_cancelled() -> None:
    if processes.is_work_cancelled():
        raise CancelledError("the run was cancelled")


@contextlib.contextmanager
def _hold_slot(slot_count: int) -> Iterator[None]:
    """Block until one of `slot_count` locks is free. All of this user's processes on this machine share them."""
    directory = platformdirs.user_cache_path("nichebench") / "slots"
    directory.mkdir(parents=True, exist_ok=True)
    while True:
        for index in range(slot_count):
            if release := file_locks.acquire_lock(directory / f"{index}-{platform.node()}", timeout=0):
                try:
                    yield
                finally:
                    release()
                return
        _raise_if_cancelled()
        time.sleep(POLL_SECONDS)


def _end_process_group(process: subprocess.Popen[bytes]) -> None:
    """End `process`, its group, and the descendants that have left the group, as the workers of torchrun do."""
    descendants = []
    try:
        if process.poll() is None:
            with contextlib.suppress(psutil.Error):
                descendants = psutil.Process(process.pid).children(recursive=True)
            _signal_process_group(process, is_forced=False)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(TERMINATION_GRACE_SECONDS)
    finally:  # also after a second Ctrl-C
        _signal_process_group(process, is_forced=True)
        for descendant in descendants:
            with contextlib.suppress(psutil.Error):
                descendant.kill()
        process.wait()


def _signal_process_group(process: subprocess.Popen[bytes], is_forced: bool) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):  # the group is empty
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL if is_forced else signal.SIGTERM)
