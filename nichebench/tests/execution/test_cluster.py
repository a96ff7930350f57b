"""Test a real Dask scheduler and two workers on loopback, in a directory without the project's files."""

import json
import subprocess
import sys
import threading
import time
from functools import partial

import pytest
from distributed import Client

import nichebench as nb
from nichebench.execution import remote
from nichebench.execution.processes import cancel_work
from nichebench.tests.sources.test_command import is_running, wait_until

CLAIMS_SOURCE = """
import time
import helper

class CustomNiching(nb.Niching):
    def counts(self, population, losses):
        time.sleep(0.03)
        return helper.counts(losses)

def test_it(claim):
    task, budget = nb.BBOB(3, samples=300), nb.Budget(steps=5)
    claim.lower(nb.Arm(nb.GASGD(6), task, budget), nb.Arm(nb.GA(6, niching=CustomNiching()), task, budget))

def test_function(claim):
    claim.track(lambda seed: time.sleep(0.1) or helper.counts([seed])[0] * seed)
"""


@pytest.fixture
def cluster(project, tmp_path_factory):
    """Yield the scheduler's address, a connected client and one worker's process."""
    directory, processes = tmp_path_factory.mktemp("cluster"), []

    def start_dask_process(*arguments):
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host=127.0.0.1",
            "--no-dashboard",
            "--scheduler-file=s.json",
        ]
        processes.append(
            subprocess.Popen([*command, "--dashboard-address=127.0.0.1:0"], cwd=directory, stderr=subprocess.DEVNULL)
        )

    try:
        start_dask_process("scheduler", "--port=0")
        for _ in range(2):
            start_dask_process("worker", "--nthreads=1", "--no-nanny")
        with Client(scheduler_file=str(directory / "s.json"), timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield json.loads((directory / "s.json").read_text())["address"], client, processes[1]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_cluster_returns_same_values_after_worker_is_killed(project, cluster):
    address, client, worker_process = cluster
    project.write_module(CLAIMS_SOURCE)
    project.write_module("def counts(losses): return 1 + np.arange(len(losses))", name="helper")
    project.spawn_pytest("--nichebench-no-cache").assert_outcomes(passed=2)
    expected = project.values

    def kill_worker_when_both_are_busy():
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            if all(client.processing().values()):
                return worker_process.kill()
            time.sleep(0.02)
        return None

    kill_thread = threading.Thread(target=kill_worker_when_both_are_busy)
    kill_thread.start()
    project.spawn_pytest(f"--nichebench-scheduler={address}").assert_outcomes(passed=2)
    kill_thread.join()
    assert worker_process.poll() is not None
    assert project.values == expected


def test_failed_run_does_not_discard_pending_runs(project, cluster, tmp_path):
    project.write_module(
        f"""
        import os, time
        def f(seed):
            if seed == 1 and not os.path.exists({str(tmp_path / "fixed")!r}):
                raise ValueError("the first seed fails")
            return time.sleep(0.3) or seed
        def test_it(claim): claim.track(nb.Arm(f, name="f", depends_on=[__file__]))
        """
    )
    project.spawn_pytest(f"--nichebench-scheduler={cluster[0]}").stdout.fnmatch_lines(["*the first seed fails*"])
    (tmp_path / "fixed").touch()
    project.spawn_pytest().stdout.fnmatch_lines(["1 tracked; 1 runs computed, 9 read from the cache"])


def test_invalid_scheduler_address_is_usage_error(project):
    project.pytester.makeconftest("from nichebench.execution import remote\nremote.CONNECT_TIMEOUT = 1")
    result = project.spawn_pytest("--nichebench-scheduler=nonsense://127.0.0.1:1")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*cannot reach the Dask scheduler nonsense*"])


def test_cluster_runs_command_in_caller_directory_and_ends_it_on_interrupt(project, cluster):
    _, client, _ = cluster
    (project.path / "run.sh").write_text("[ $2 = 0 ] || { echo $$ > $1.tmp; mv $1.tmp $1.pid; sleep $2; }; echo $1")
    command, executor = nb.Command("sh run.sh {seed} {seconds}"), client.get_executor(pure=False)
    assert nb.Claim(most_runs=3, executor=executor).track(command.with_settings(seconds=0)).values == [1, 2, 3]
    future = remote.submit(executor, partial(command.with_settings(seconds=100), 1))
    wait_until((project.path / "1.pid").exists)
    cancel_work({future: executor})
    wait_until(lambda: not is_running(int((project.path / "1.pid").read_text())))
