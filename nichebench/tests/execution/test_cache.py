import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest

import nichebench as nb
from nichebench.core.exceptions import ArmError
from nichebench.core.experiment import RunRecord
from nichebench.execution.cache import Cache, CacheEntry
from nichebench.execution.jobs import Job
from nichebench.execution.revalidation import Revalidator
from nichebench.execution.sampler import Sampler
from nichebench.execution.scheduler import JobQueue

TASK, BUDGET, KEY = nb.BBOB(1, samples=100, hidden=(4,)), nb.Budget(steps=6), "a" * 64
ARM = nb.Arm(nb.GA(6), TASK, BUDGET)


def collect_values(cache_directory, arm, run_count=3, executor=None):
    """Return the values of `arm`, and the number of runs that were computed instead of loaded."""
    computed_flags = []
    sampler = Sampler(cache=cache_directory and Cache(cache_directory), executor=executor, on_run=computed_flags.append)
    return sampler.collect_samples([arm], run_count)[arm].values, sum(computed_flags)


def test_other_measure_or_earlier_step_reuses_cached_runs(tmp_path):
    direct_runs = [nb.run(nb.GA(6), TASK, BUDGET, seed) for seed in (1, 2, 3)]
    assert collect_values(tmp_path, ARM) == ([run.loss for run in direct_runs], 3)
    for settings, get_expected in [
        ({}, lambda run: run.loss),
        ({"measure": nb.Peaks()}, nb.Peaks().of_run),
        ({"measure": lambda run: run.population[2, 5]}, lambda run: run.population[2, 5]),
        ({"measure": nb.CurveLoss(), "at": 2}, lambda run: run.curve[2]),
    ]:
        assert collect_values(tmp_path, nb.Arm(nb.GA(6), TASK, BUDGET, **settings)) == (
            list(map(get_expected, direct_runs)),
            0,
        )


@pytest.mark.parametrize(
    "create_executor", [lambda: None, lambda: ThreadPoolExecutor(1)], ids=["in_process", "executor"]
)
def test_failure_is_not_cached_and_completed_runs_are(tmp_path, create_executor):
    arm = nb.Arm(lambda seed: 1 / (seed != 3 or (tmp_path / "fixed").exists()), name="f", depends_on=[__file__])
    with pytest.raises(ArmError, match="'f' failed on seed 3"):
        collect_values(tmp_path, arm, executor=create_executor())
    (tmp_path / "fixed").touch()
    assert collect_values(tmp_path, arm) == ([1, 1, 1], 1)


def test_corrupt_entry_is_a_miss_or_loads_unchanged(tmp_path):
    cache = Cache(tmp_path)
    record = RunRecord({"value": 1.5, "diverged": np.nan}, {"a/b": np.arange(9.0)}, {"x": np.eye(2)})
    cache.store(KEY, record)
    np.testing.assert_equal(vars(cache.load(KEY)), vars(record))
    [path] = tmp_path.rglob("*.npz")
    content = path.read_bytes()
    for offset in range(len(content)):
        path.write_bytes(content[:offset])
        assert cache.load(KEY) is None
        path.write_bytes(content[:offset] + bytes([content[offset] ^ 0x10]) + content[offset + 1 :])
        np.testing.assert_equal(vars(cache.load(KEY) or record), vars(record))


def test_full_disk_warns_and_returns_same_values(tmp_path, monkeypatch):
    def raise_disk_full(self, target):
        raise OSError(28, "No space left on device")

    expected = collect_values(None, ARM)
    monkeypatch.setattr(Path, "replace", raise_disk_full)
    with pytest.warns(UserWarning, match=f"{tmp_path}.*No space"):
        assert collect_values(tmp_path, ARM) == expected
    assert not [*tmp_path.rglob("*.tmp"), *tmp_path.rglob("*.npz")]


def test_unwritable_directory_is_named_in_warning(tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(UserWarning, match="cannot write to its cache .*file"):
        assert collect_values(tmp_path / "file", ARM) == collect_values(None, ARM)


def test_locked_job_is_deferred_until_other_jobs_finish(tmp_path):
    cache = Cache(tmp_path)
    release = cache.acquire_lock(KEY, blocking=False)

    def run_other_job(seed):  # simulates the lock holder completing the first job
        cache.store(KEY, RunRecord({"value": 1}))
        release()
        return RunRecord({"value": 2})

    jobs = [
        Job(nb.Arm(pytest.fail), 1, CacheEntry(cache, KEY)),
        Job(nb.Arm(run_other_job), 1, CacheEntry(cache, "b" * 64)),
    ]
    with JobQueue(jobs, executor=None, worker_pool=None, revalidator=Revalidator(pytest.fail)) as queue:
        finished = list(queue)
    assert [(record.values["value"], computed) for _, record, computed in finished] == [(2, True), (1, False)]


@pytest.mark.parametrize(
    "create_executor", [ThreadPoolExecutor, partial(ProcessPoolExecutor, mp_context=get_context("spawn"))]
)
def test_executors_return_same_values(tmp_path, create_executor):
    with create_executor(2) as executor:
        assert collect_values(tmp_path, ARM, executor=executor) == collect_values(None, ARM)
        assert collect_values(None, nb.Arm(lambda seed: seed), 250, executor)[0] == list(range(1, 251))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_kernels_run_on_threads_after_fork():
    arguments = nb.GA(100), nb.BBOB(1), BUDGET
    expected = nb.run(*arguments, threads=2).loss
    with ProcessPoolExecutor(1, mp_context=get_context("fork")) as executor:
        assert executor.submit(nb.run, *arguments, threads=2).result(timeout=60).loss == expected


def test_clear_deletes_only_cache_entries(tmp_path):
    collect_values(tmp_path, ARM)
    (tmp_path / "runs/user.npz").write_text("data")
    assert Cache(tmp_path).measure_usage()[0] == 6
    Cache(tmp_path).clear()
    assert sorted(path.name for path in (tmp_path / "runs").iterdir()) == [".gitignore", "user.npz"]
