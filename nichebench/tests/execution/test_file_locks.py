import errno
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from nichebench.core import file_locks
from nichebench.execution.cache import Cache, CacheEntry
from nichebench.storage import baseline

REMOTE_HOLDER = json.dumps(["another host", os.getpid(), 0])


@pytest.fixture(autouse=True)
def _shorten_expiry(monkeypatch):
    monkeypatch.setattr(file_locks, "EXPIRY_SECONDS", 0.5)
    monkeypatch.setattr(file_locks, "HEARTBEAT_SECONDS", 0.02)


@pytest.mark.parametrize("error", [NotImplementedError(), OSError(errno.ENOSYS, ""), OSError(errno.ENOLCK, "")])
def test_cache_and_baseline_lock_without_flock(tmp_path, monkeypatch, error):
    def raise_unsupported(*_):
        raise error

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", raise_unsupported)
    monkeypatch.setattr(baseline, "LOCK_TIMEOUT_SECONDS", 0.05)
    entry = CacheEntry(Cache(tmp_path), "a" * 64)
    _, release = entry.load_or_lock(blocking=True)
    assert entry.load_or_lock(blocking=False) == (None, None)
    release()
    path = tmp_path / "main.json"
    with baseline.lock_baseline(path), pytest.raises(TimeoutError, match=r"main\.json\.lease\.lock"):
        baseline.lock_baseline(path).__enter__()
    assert not list(tmp_path.rglob("*.lock"))


@pytest.mark.parametrize("holder", [REMOTE_HOLDER, ""], ids=["named", "empty"])
def test_locks_of_dead_remote_holder_expire_together(tmp_path, holder):
    for name in "ab":
        (tmp_path / f"{name}.lease.lock").write_text(holder)
        assert file_locks.acquire_lock(tmp_path / name, timeout=0) is None
    assert file_locks.acquire_lock(tmp_path / "a", timeout=10)
    time.sleep(0.1)
    assert file_locks.acquire_lock(tmp_path / "b", timeout=0)


@pytest.mark.parametrize("is_remote", [True, False])
def test_live_holder_keeps_lock_past_expiry(tmp_path, monkeypatch, is_remote):
    if not is_remote:
        monkeypatch.setattr(file_locks, "HEARTBEAT_SECONDS", 60)  # as if compiled code held the GIL
    release = file_locks.acquire_lock(tmp_path / "a", timeout=0)
    if is_remote:
        monkeypatch.setattr(file_locks, "_get_host_id", lambda: "another host")
    assert file_locks.acquire_lock(tmp_path / "a", timeout=1) is None
    release()


def test_lock_of_dead_local_holder_is_free_at_once(tmp_path):
    source = f"import os, pathlib, {file_locks.__name__} as m; r = m.acquire_lock(pathlib.Path('a'), 0); os._exit(0)"
    subprocess.run([sys.executable, "-c", source], cwd=tmp_path, check=True)
    assert (tmp_path / "a.lease.lock").exists()
    assert file_locks.acquire_lock(tmp_path / "a", timeout=0)


def test_waiters_on_stale_lock_exclude_each_other(tmp_path):
    (tmp_path / "count.lease.lock").write_text(REMOTE_HOLDER)
    (path := tmp_path / "count").write_text("0")

    def increment_count(_):
        release = file_locks.acquire_lock(path, timeout=30)
        count = int(path.read_text())
        time.sleep(0.005)
        path.write_text(str(count + 1))
        release()

    with ThreadPoolExecutor(8) as executor:
        list(executor.map(increment_count, range(16)))
    assert path.read_text() == "16"
