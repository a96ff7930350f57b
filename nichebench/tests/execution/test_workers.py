"""Test that workers exit on SIGINT or with their parent, completed runs stay cached, and worker pools restart."""

import contextlib
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from nichebench.execution import processes as workers
from nichebench.execution import resources

pytestmark = pytest.mark.skipif(
    resources.get_core_count() < 2 or os.name != "posix", reason="needs two cores, and POSIX signals"
)

HANG_SOURCE = """
import os, pathlib, time
def hang_in_a_worker():
    if pathlib.Path("hang").exists() and os.getpid() != os.getpgrp():
        pathlib.Path(f"{os.getpid()}.hanging").touch()
        time.sleep(300)
"""
CLAIM_SOURCE = """
def slow(seed):
    time.sleep(0.55 if seed == 1 else 0)
    if seed > 3:
        hang_in_a_worker()
    return seed**0.4 * int(os.environ["FACTOR"])
def test_it(claim, monkeypatch):
    monkeypatch.setenv("FACTOR", "2")
    monkeypatch.setattr("nichebench.execution.resources.get_core_count", lambda: 2)
    claim.track(nb.Arm(slow, name="slow", version=1))
"""
WORKER_COUNT_CONFTEST = """
import pathlib, psutil
def pytest_keyboard_interrupt():
    alive = sum(psutil.pid_exists(int(file.stem)) for file in pathlib.Path().glob("*.hanging"))
    pathlib.Path("alive").write_text(str(alive))
"""
SCRIPT_TEMPLATE = """
def f(x):
    hang_in_a_worker()
    return x @ x
task, budget = nb.Function(f, 2, bounds=(-1, 1)), nb.Budget(steps=1)
with pytest.raises(KeyboardInterrupt):
    {call}
os.remove("hang")
assert nb.run(nb.GA(), task, budget, workers=2).loss == nb.run(nb.GA(), task, budget).loss
"""


@contextlib.contextmanager
def start_with_hanging_workers(project, *arguments, min_cache_entries=0):
    """Start Python with `arguments`; yield the process once two workers hang and `min_cache_entries` are cached."""
    (project.path / "hang").touch()
    process = project.start_python(*arguments)
    try:
        deadline = time.monotonic() + 120
        while (
            len(list(project.path.glob("*.hanging"))) < 2 or len(list(project.path.rglob("*.npz"))) < min_cache_entries
        ):
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.02)
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def run_and_interrupt(project, *arguments, min_cache_entries=0, signal_number=signal.SIGINT):
    """Send a signal to the process group once its workers hang, and return the exit status."""
    with start_with_hanging_workers(project, *arguments, min_cache_entries=min_cache_entries) as process:
        os.killpg(process.pid, signal_number)
        return process.wait(timeout=120)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_slow_claim_uses_workers_and_caches_runs_on_signal(project, signal_number):
    project.write_module(HANG_SOURCE + CLAIM_SOURCE)
    project.pytester.makeconftest(WORKER_COUNT_CONFTEST)
    assert (
        run_and_interrupt(
            project, "-m", "pytest", "--nichebench-runs=30", min_cache_entries=3, signal_number=signal_number
        )
        == pytest.ExitCode.INTERRUPTED
    )
    assert (project.path / "alive").read_text() == "0"
    assert project.results["partial"]
    assert "running" not in project.results
    (project.path / "hang").unlink()
    project.spawn_pytest("--nichebench-runs=30").stdout.fnmatch_lines(
        ["1 tracked; * runs computed, [12] read from the cache"]
    )
    assert project.values["test_it"] == [[seed**0.4 * 2 for seed in range(1, 31)]]


@pytest.mark.parametrize(
    "call",
    ["nb.compare([nb.GA(), nb.SepCMAES()], task, budget, workers=2)", "nb.run(nb.GA(), task, budget, workers=2)"],
    ids=["compare", "run"],
)
def test_script_does_not_wait_for_queued_runs_after_sigint(project, call):
    project.write_module(HANG_SOURCE + SCRIPT_TEMPLATE.format(call=call), name="script")
    assert run_and_interrupt(project, "script.py") == 0


def test_script_exits_at_once_after_a_run_raises(project):
    project.write_module(
        """
        import time
        class Failing(nb.SepCMAES):
            def start(self, objective, rng):
                raise KeyError
        task = nb.Function(lambda x: time.sleep(300), 2, bounds=(-1, 1))
        nb.compare([Failing(), nb.SepCMAES()], task, nb.Budget(steps=1), workers=2)
        """,
        name="script",
    )
    assert project.start_python("script.py").wait(timeout=120) == 1


def test_workers_exit_when_parent_is_killed(project):
    project.write_module(HANG_SOURCE + CLAIM_SOURCE)
    with start_with_hanging_workers(project, "-m", "pytest") as process:
        worker_processes = [psutil.Process(int(file.stem)) for file in project.path.glob("*.hanging")]
        process.kill()
        process.wait()
        deadline = time.monotonic() + 60
        for worker in worker_processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                while worker.status() != psutil.STATUS_ZOMBIE:  # in a container, nothing may reap it
                    assert time.monotonic() < deadline
                    time.sleep(0.02)


def test_user_executor_is_not_shut_down():
    with ThreadPoolExecutor(1) as executor:
        workers.kill_workers(executor)
        assert executor.submit(int, "7").result() == 7
