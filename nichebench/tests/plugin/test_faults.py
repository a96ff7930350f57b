"""Kills, interrupts and races cause no wrong value, no hang, no lost run and no partially written file."""

import contextlib
import json
import os
import random
import signal
import subprocess
import time

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")

SLOW_CLAIMS_SOURCE = """
import os, signal, time
def compute_value(case, seed):
    if os.environ.get("KILL_AT") == f"{case},{seed}":
        os.kill(os.getpid(), signal.SIGKILL)
    if os.environ.get("HANG_AT") == f"{case},{seed}":
        time.sleep(300)
    time.sleep(float(os.environ.get("DELAY_SECONDS", 0)))
    with open("calls", "a") as calls:
        calls.write(f"{case},{seed}\\n")
    return case * 100 + seed

@pytest.mark.parametrize("case", range(4))
def test_it(claim, case):
    claim.track(nb.Arm(lambda seed: compute_value(case, seed), name="f", depends_on=[__file__]))
"""
FINISH_MARKER_CONFTEST = """
import os, pathlib
def pytest_runtest_logfinish():
    if "PYTEST_XDIST_WORKER" not in os.environ:
        pathlib.Path("test_finished").touch()
"""
SAVE_OPTIONS = "--nichebench-save=main", "--nichebench-runs=10"
EXPECTED_VALUES = {f"test_it[{case}]": [[case * 100 + seed for seed in range(1, 11)]] for case in range(4)}


@pytest.fixture
def slow_project(project):
    project.write_module(SLOW_CLAIMS_SOURCE)
    return project


def start_pytest(project, *arguments, delay_seconds=0.05):
    env = os.environ | {"DELAY_SECONDS": str(delay_seconds), "TMPDIR": str(project.path)}
    return project.start_python(
        "-m", "pytest", "-p", "no:hypothesispytest", *arguments, env=env, stdout=subprocess.DEVNULL
    )


def read_calls(project):
    return (project.path / "calls").read_text().split() if (project.path / "calls").exists() else []


def test_killed_worker_fails_only_its_test_and_next_run_resumes(slow_project, monkeypatch):
    monkeypatch.setenv("KILL_AT", "1,6")
    slow_project.spawn_pytest("-n", "2").assert_outcomes(passed=3, failed=1)
    assert [case["verdict"] for case in slow_project.cases.values()] == ["tracked", "error", "tracked", "tracked"]
    monkeypatch.delenv("KILL_AT")
    slow_project.spawn_pytest("-n", "2").stdout.fnmatch_lines(["4 tracked; 5 runs computed*"])
    assert slow_project.values == EXPECTED_VALUES


def test_concurrent_pytest_processes_share_cache(slow_project):
    processes = [start_pytest(slow_project), start_pytest(slow_project)]
    assert [process.wait(timeout=120) for process in processes] == [0, 0]
    assert len(read_calls(slow_project)) == 40
    assert slow_project.values == EXPECTED_VALUES


@pytest.mark.parametrize("worker_count", ["0", "2"])
def test_sigint_leaves_partial_report(slow_project, worker_count, monkeypatch):
    monkeypatch.setenv("HANG_AT", "3,4")
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    slow_project.pytester.makeconftest(FINISH_MARKER_CONFTEST)
    process = start_pytest(slow_project, "-n", worker_count, *SAVE_OPTIONS, delay_seconds=0)
    finished_path = slow_project.path / "test_finished"
    deadline = time.monotonic() + 120
    while not ("3,3" in read_calls(slow_project) and finished_path.exists()) and time.monotonic() < deadline:
        time.sleep(0.02)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(timeout=60) == pytest.ExitCode.INTERRUPTED
    assert slow_project.results["partial"]
    assert 0 < len(slow_project.results["not_run"]) == 4 - len(slow_project.values) < 4
    assert all(values == EXPECTED_VALUES[name] for name, values in slow_project.values.items())
    assert "This report is partial" in slow_project.page_path.read_text()
    assert not (slow_project.path / ".nichebench/baselines/main.json").exists()


def test_report_write_error_fails_run_and_preserves_old_files(slow_project, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(28, "No space left on device")

    slow_project.run_pytest("--nichebench-save=main")
    paths = [
        path
        for directory in ("report", "baselines")
        for path in (slow_project.path / ".nichebench" / directory).iterdir()
    ]
    old_contents = [path.read_bytes() for path in paths]
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    result = slow_project.run_pytest("--nichebench-save=main", "--nichebench-seed=9")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["error: cannot write the report to *report*No space*"])
    assert [path.read_bytes() for path in paths] == old_contents


@pytest.mark.parametrize("kill_count", [3, pytest.param(50, marks=pytest.mark.slow)])
def test_sigkill_at_random_times_leaves_consistent_files(slow_project, kill_count):
    start_time = time.monotonic()
    assert start_pytest(slow_project, delay_seconds=0.02).wait(timeout=120) == 0
    duration = time.monotonic() - start_time
    rng = random.Random(0)
    for kill_index in range(kill_count):
        (slow_project.path / "calls").unlink()
        arguments = f"--nichebench-cache=cache{kill_index}", *(SAVE_OPTIONS if kill_index % 2 else ())
        process = start_pytest(slow_project, *arguments, delay_seconds=0.02)
        time.sleep(rng.uniform(0.2, 1) * duration)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        assert slow_project.values.items() <= EXPECTED_VALUES.items()
        assert slow_project.values == EXPECTED_VALUES or slow_project.results["running"]
        assert slow_project.page_path.read_text().rstrip().endswith("</html>")
        for baseline in slow_project.path.glob(".nichebench/baselines/*.json"):
            assert len(json.loads(baseline.read_text())["claims"]) == 4
        assert slow_project.run_pytest(*arguments).ret == 0
        assert slow_project.values == EXPECTED_VALUES
        # Only the interrupted run is repeated, unless the gate bypasses the cache.
        assert len(read_calls(slow_project)) <= (80 if kill_index % 2 else 41)
