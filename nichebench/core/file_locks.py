"""A lock between processes and hosts that needs no `flock`, and that does not outlive its holder.

The lock is a file that is created exclusively and names its holder. On the holder's host, it is stale once that process
has ended. On other hosts, it is stale once the holder's heartbeat has stopped updating the modification time.
"""

import contextlib
import functools
import json
import os
import socket
import threading
import time
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import psutil

LOCK_SUFFIX = ".lease.lock"
HEARTBEAT_SECONDS = 2.0
EXPIRY_SECONDS = 30.0
POLL_SECONDS = 0.02

Release = Callable[[], None]  # releases a lock


class _LockState(NamedTuple):
    path: Path
    holder: bytes
    modified_ns: int


def acquire_lock(target: Path, timeout: float) -> Release | None:
    """Lock the path `target` and return the release, or None if it is still held after `timeout` seconds.

    Raises:
        OSError: If the lock file cannot be created beside `target`.
    """
    path = target.absolute().with_name(target.name + LOCK_SUFFIX)
    deadline = time.monotonic() + timeout
    while not (release := _create_lock(path)):
        state = _read_state(path)
        if state and _is_stale(state) and _remove_stale_lock(state):
            continue
        if time.monotonic() >= deadline:
            return None
        time.sleep(POLL_SECONDS)
    return release


def _create_lock(path: Path) -> Release | None:
    pid = os.getpid()
    holder = json.dumps([_get_host_id(), pid, psutil.Process(pid).create_time()]).encode()
    try:
        file = path.open("xb")
    except FileExistsError:
        return None
    stop_event = threading.Event()
    try:
        with file:
            file.write(holder)
        threading.Thread(target=_send_heartbeats, args=(path, stop_event), daemon=True).start()
    except BaseException:
        path.unlink(missing_ok=True)
        raise

    def remove_lock() -> None:
        if os.getpid() != pid:  # a forked child does not own its parent's lock
            return
        stop_event.set()
        with contextlib.suppress(OSError):
            if path.read_bytes() == holder:
                path.unlink()

    def release() -> None:
        finalizer()

    finalizer = weakref.finalize(release, remove_lock)  # an interrupt can discard `release` before it is called
    return release


def _send_heartbeats(path: Path, stop_event: threading.Event) -> None:
    while not stop_event.wait(HEARTBEAT_SECONDS):
        with contextlib.suppress(OSError):
            os.utime(path)


def _read_state(path: Path) -> _LockState | None:
    try:
        with path.open("rb") as file:  # unlike `stat`, opening bypasses NFS's attribute cache
            return _LockState(path, file.read(), os.fstat(file.fileno()).st_mtime_ns)
    except FileNotFoundError:
        return None


def _is_stale(state: _LockState) -> bool:
    """Prefer the process table to the heartbeat, which pauses while compiled code holds the GIL."""
    try:
        host_id, pid, create_time = json.loads(state.holder)
        # create_time shifts slightly when the system clock is adjusted; a larger difference suggests a reused pid.
        if host_id == _get_host_id() and abs((process := psutil.Process(pid)).create_time() - create_time) < 2:
            return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
    except (ValueError, TypeError, psutil.AccessDenied):
        pass
    return time.monotonic() - _get_first_observation_time(state) > EXPIRY_SECONDS


@functools.lru_cache(maxsize=4096)
def _get_first_observation_time(state: _LockState) -> float:
    """Use this host's clock, since others may be skewed. Across calls, all locks of a dead holder expire together."""
    return time.monotonic()


def _remove_stale_lock(state: _LockState) -> bool:
    """Remove the lock under a second lock, so that a slower waiter cannot remove the next holder's."""
    if not (release := acquire_lock(state.path, timeout=0)):
        return False
    try:
        if _read_state(state.path) == state:
            state.path.unlink(missing_ok=True)
    finally:
        release()
    return True


def _get_host_id() -> str:
    """Identify the process table. Containers can share a host name and differ in their pid namespace."""
    try:
        return f"{socket.gethostname()} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return socket.gethostname()
