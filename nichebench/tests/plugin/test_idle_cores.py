"""A slow built-in arm uses only the cores of xdist workers that have exited."""

import pytest

import nichebench as nb
from nichebench.execution import resources

SOURCE = """
import time
from pathlib import Path

from nichebench.execution import resources, worker_pool
from nichebench.lab.experiment import LabExperiment

def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)

def test_slow(claim, monkeypatch):
    local_seeds = []
    run = LabExperiment.run
    monkeypatch.setattr(LabExperiment, "run", lambda self, seed: local_seeds.append(seed) or run(self, seed))
    monkeypatch.setattr(worker_pool, "BUILT_IN_THRESHOLD", worker_pool.SlowArmThreshold(2, 0))
    monkeypatch.setattr(resources, "get_core_count", lambda: 2)
    wait_until(Path("{other_state}").exists)
    claim.track(nb.Arm(nb.SGD(), nb.BBOB(1, samples=200), nb.Budget(steps=2000)))
    Path("local_run_count").write_text(str(len(local_seeds)))

def test_other(claim):
    claim.track([1, 2, 3])
    Path("busy").touch()
    if "{other_state}" == "busy":
        wait_until(Path("local_run_count").exists)
"""
CONFTEST = """
from pathlib import Path

def pytest_configure(config):
    if hasattr(config, "workerinput"):
        config.add_cleanup(Path("exited").touch)  # cleanups run in reverse order
"""


@pytest.mark.skipif(resources.get_core_count() < 2, reason="needs two cores")
@pytest.mark.parametrize(("other_state", "expected_local_run_count"), [("exited", 2), ("busy", 10)])
def test_worker_pool_starts_only_after_other_worker_exits(project, other_state, expected_local_run_count):
    project.write_module(SOURCE.format(other_state=other_state))
    project.pytester.makeconftest(CONFTEST)
    project.spawn_pytest("-n", "2").assert_outcomes(passed=2)
    assert int((project.path / "local_run_count").read_text()) == expected_local_run_count
    task, budget = nb.BBOB(1, samples=200), nb.Budget(steps=2000)
    assert project.values["test_slow"] == [[nb.run(nb.SGD(), task, budget, seed).loss for seed in range(1, 11)]]
