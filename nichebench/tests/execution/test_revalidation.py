"""Test that cached and remote runs of user code give the values of a fresh computation in this process."""

import contextlib
import os
import random
import runpy
import subprocess
import sys
import tempfile
import time
import types
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nichebench as nb
from nichebench.execution import processes, resources, worker_pool
from nichebench.execution.cache import Cache
from nichebench.execution.sampler import Sampler

needs_two_cores = pytest.mark.skipif(resources.get_core_count() < 2, reason="needs two cores")


def write_module(patch, shift):
    module = types.ModuleType("lazily_imported")
    module.SHIFT = shift
    patch.setitem(sys.modules, module.__name__, module)


def change_directory(patch, shift):
    directory = Path(os.environ["ROOT"], str(shift))
    directory.mkdir(exist_ok=True)
    (directory / "shift").write_text(str(shift))
    patch.chdir(directory)


# For each kind of state that no key covers: how a test sets it, and how the arm reads it.
HIDDEN_STATES = {
    "data file": (lambda _, shift: Path("shift").write_text(str(shift)), lambda: float(Path("shift").read_text())),
    "environment": (lambda patch, shift: patch.setenv("SHIFT", str(shift)), lambda: float(os.getenv("SHIFT"))),
    "lazy import": (write_module, lambda: __import__("lazily_imported").SHIFT),
    "installed package": (lambda patch, shift: patch.setattr(random, "SHIFT", shift, False), lambda: random.SHIFT),
    "script": (lambda _, shift: Path("s.py").write_text(f"SHIFT = {shift}"), lambda: runpy.run_path("s.py")["SHIFT"]),
    "working directory": (change_directory, lambda: float(Path("shift").read_text())),
}
SCORES = {
    "continuous": lambda rng, shift: rng.normal(shift),
    "accuracy": lambda rng, shift: np.random.default_rng([rng.integers(99), int(shift)]).binomial(200, 0.9) / 200,
    "rating": lambda rng, shift: np.clip(round(rng.normal(shift)), 0, 4),
    "success": lambda rng, shift: rng.random() < (shift + 1) / 5,
    "mostly diverged": lambda rng, shift: rng.normal(shift) if rng.random() < 0.2 else np.nan,
    "curve and wall time": lambda rng, shift: {"value": rng.normal(shift, size=3), "seconds": time.perf_counter()},
}


def collect_values(arm, run_count, directory=None, **options):
    """Return the values of `arm` and the sampler's messages."""
    messages = []
    sampler = Sampler(cache=directory and Cache(directory), notify=messages.append, **options)
    return sampler.collect_samples([arm], run_count)[arm].values, messages


@settings(max_examples=50)
@given(
    state=st.sampled_from(list(HIDDEN_STATES)),
    score=st.sampled_from(list(SCORES)),
    sessions=st.lists(st.tuples(st.integers(0, 3), st.integers(1, 20), st.integers(1, 4)), min_size=2, max_size=5),
)
def test_cached_values_equal_fresh_values_after_any_change(state, score, sessions):
    (set_state, read_state), compute_score = HIDDEN_STATES[state], SCORES[score]
    arm = nb.Arm(
        lambda seed: compute_score(np.random.default_rng(seed), read_state()), name="f", version=1, measure="value"
    )
    with tempfile.TemporaryDirectory() as root, pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        patch.setenv("ROOT", root)
        for shift, run_count, first_seed in sessions:
            set_state(patch, shift)
            expected, _ = collect_values(arm, run_count, first_seed=first_seed)
            actual, messages = collect_values(arm, run_count, Path(root), first_seed=first_seed)
            assert actual == expected
            assert not any("not cached" in message or "repeatable" in message for message in messages)


@pytest.fixture
def call_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "calls"


def log_call():
    with Path("calls").open("a") as file:
        file.write(".")


def count_calls(call_log, action):
    call_log.write_text("")
    action()
    return len(call_log.read_text())


@pytest.mark.parametrize(
    ("score", "run_counts", "max_call_count"),
    [("continuous", (5, 8, 11, 15, 20), 1), ("curve and wall time", (20,), 1), ("accuracy", (5, 8, 11, 15, 20), 4)],
)
def test_warm_run_costs_at_most_one_fifth(call_log, score, run_counts, max_call_count):
    compute_score = SCORES[score]
    arm = nb.Arm(
        lambda seed: log_call() or compute_score(np.random.default_rng(seed), 0), name="f", version=1, measure="value"
    )
    for run_count in run_counts:  # each extends the runs of the one before
        collect_values(arm, run_count, call_log.parent)
    assert 1 <= count_calls(call_log, lambda: collect_values(arm, 20, call_log.parent)) <= max_call_count


def test_message_names_arm_and_cause(tmp_path, monkeypatch):
    changed = nb.Arm(lambda seed: seed + float(os.getenv("SHIFT")), name="changed", version=1)
    unseeded = nb.Arm(lambda seed: np.random.default_rng().normal(), name="unseeded", version=1)
    for shift in ("10", "-10"):
        monkeypatch.setenv("SHIFT", shift)
        (_, changed_messages), (_, unseeded_messages) = (
            collect_values(arm, 5, tmp_path) for arm in (changed, unseeded)
        )
    assert changed_messages == [
        "'changed' had its cached runs dropped: seed 1 gives -9.0 here and 11.0 in the cache, "
        "so something that it reads has changed"
    ]
    [message] = unseeded_messages
    assert all(text in message for text in ("'unseeded'", "not repeatable", "depends_on="))


def test_each_measure_of_shared_runs_is_checked(tmp_path, monkeypatch):
    def evaluate(seed):
        noise = np.random.default_rng(seed).normal()
        return {"train": noise, **dict.fromkeys(os.getenv("NAMES").split(), noise + 1)}

    train, test = (nb.Arm(evaluate, name="f", version=1, measure=name) for name in ("train", "test"))
    monkeypatch.setenv("NAMES", "")
    collect_values(train, 5, tmp_path)
    monkeypatch.setenv("NAMES", "test")
    samples = Sampler(cache=Cache(tmp_path)).collect_samples([train, test], 5)
    assert samples[test].values == [value + 1 for value in samples[train].values]


def test_user_objective_and_measure_of_lab_runs_are_checked(tmp_path, monkeypatch):
    task = nb.Function(lambda x: x @ x + float(os.getenv("SHIFT")), 2, bounds=(-1, 1))
    budget = nb.Budget(steps=2)
    arms = [
        nb.Arm(nb.SepCMAES(), task, budget, name="objective", version=1),
        nb.Arm(
            nb.SepCMAES(),
            nb.BBOBFunction(1, 2),
            budget,
            name="m",
            version=1,
            measure=lambda _: float(os.getenv("SHIFT")),
        ),
    ]
    for shift in "12":
        monkeypatch.setenv("SHIFT", shift)
        for arm in arms:
            assert collect_values(arm, 3, tmp_path)[0] == collect_values(arm, 3)[0]


@pytest.mark.parametrize("pattern", ["data [1]/a.csv", "data*/*.csv", "**/*.csv", Path("data [1]")])
def test_declared_files_join_key_and_no_run_is_repeated(call_log, pattern):
    (path := Path("data [1]/a.csv")).parent.mkdir()
    arm = nb.Arm(
        lambda seed: log_call() or float(path.read_text()) + np.random.default_rng().random(),
        name="f",
        depends_on=[pattern],
    )
    for content, expected_call_count in [("1", 5), ("1", 0), ("2", 5), ("1", 0)]:
        path.write_text(content)
        assert count_calls(call_log, lambda: collect_values(arm, 5, call_log.parent)) == expected_call_count
        assert {int(value) for value in collect_values(arm, 5, call_log.parent)[0]} == {int(content)}


def test_pattern_without_match_is_an_error():
    with pytest.raises(ValueError, match=r"depends_on has 'absent/\*.csv', which matches no file"):
        nb.Claim().lower(nb.Arm(abs, name="f", depends_on=[__file__, "absent/*.csv"]), 0)


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("method", ["lower", "higher"])
def test_drifting_function_does_not_beat_itself(method, paired):
    model = [1.0]

    def train(seed):
        model[0] *= 0.9
        return model[0]

    assert getattr(nb.Claim(), method)(train, train, paired=paired).verdict == "inconclusive"


@needs_two_cores
@pytest.mark.parametrize("state", ["installed package", "patched flag"])
def test_worker_pool_is_abandoned_if_workers_lack_state(tmp_path, monkeypatch, state):
    monkeypatch.setattr(worker_pool, "USER_CODE_THRESHOLD", worker_pool.SlowArmThreshold(1, 0))
    monkeypatch.setattr(worker_pool, "MAX_CPU_PER_SECOND", float("inf"))
    monkeypatch.setattr(random, "SHIFT", 5, raising=False)
    read_state = (lambda: random.SHIFT) if state == "installed package" else (lambda: getattr(random, "SHIFT", 0))
    arm = nb.Arm(lambda seed: seed + read_state(), name="f", version=1)
    with contextlib.closing(worker_pool.WorkerPool()) as pool:
        values, [message] = collect_values(arm, 6, tmp_path, worker_pool=pool)
    assert values == collect_values(arm, 6, tmp_path)[0] == list(range(6, 12))
    assert message.startswith("'f' runs in this process alone")


def test_arm_that_runs_only_on_user_executor_stays_there(tmp_path):
    parent_pid = os.getpid()
    arm = nb.Arm(lambda seed: seed / (os.getpid() != parent_pid), name="f", version=1)
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as executor:
        assert collect_values(arm, 3, tmp_path, executor=executor) == ([1, 2, 3], [])
        values, [message] = collect_values(arm, 3, tmp_path, executor=executor)
    assert values == [1, 2, 3]
    assert "depends_on=" in message


@needs_two_cores
def test_compare_follows_changes_between_calls(monkeypatch):
    task = nb.Function(lambda x: x @ x + float(os.getenv("SHIFT")) + getattr(random, "SHIFT", 0), 2, bounds=(-1, 1))
    for environment_shift, attribute_shift in [(0, 0), (500, 0), (500, 7)]:
        monkeypatch.setenv("SHIFT", str(environment_shift))
        monkeypatch.setattr(random, "SHIFT", attribute_shift, raising=False)
        default, in_process = (
            nb.compare([nb.SepCMAES()], task, nb.Budget(steps=2), runs=3, workers=workers, progress=False)
            for workers in (None, 1)
        )
        assert str(default) == str(in_process)


def start_child_process():
    process = __import__("multiprocessing").Process(target=int)
    process.start()
    process.join()
    return process.exitcode


def test_worker_can_start_plain_processes():
    pool = processes.start_pool(1)
    try:
        assert pool.submit(start_child_process).result(timeout=60) == 0
    finally:
        processes.kill_workers(pool)


@pytest.mark.parametrize("option", ["-q", "--nichebench-no-cache", "--nichebench-save=main"])
def test_cases_that_differ_in_environment_get_their_own_values(project, option):
    project.write_module(
        """
        import os
        def score(seed):
            return 50 if seed < 3 and {is_shared} else seed + float(os.getenv("SHIFT"))
        @pytest.mark.parametrize("shift", [50, -999])
        def test_it(claim, monkeypatch, shift):
            monkeypatch.setenv("SHIFT", str(shift))
            claim.track(nb.Arm(score, name="f", version=1))
    """.format(is_shared=option != "-q")
    )
    result = project.run_pytest(option)
    result.assert_outcomes(passed=2)
    assert [project.values[f"test_it[{shift}]"][0][4] for shift in (50, -999)] == [55, -994]
    assert ("'f' had its cached runs dropped" in result.stdout.str()) == (option == "-q")


def test_subprocess_script_is_checked(call_log):
    arm = nb.Arm(
        lambda seed: seed / 7.1 + float(subprocess.check_output([sys.executable, "-S", "s.py"])), name="f", version=1
    )
    for shift in (10, -10):
        Path("s.py").write_text(f"print({shift})")
        assert collect_values(arm, 2, call_log.parent)[0] == [1 / 7.1 + shift, 2 / 7.1 + shift]
