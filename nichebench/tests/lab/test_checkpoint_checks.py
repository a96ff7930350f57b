"""A checkpoint resumes only if it is intact and its task still gives the same losses."""

import os
import random

import numpy as np
import pytest

import nichebench as nb

BUDGET = nb.Budget(steps=6)
ALGORITHM = nb.GA(10)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OFFSET", "0")
    return tmp_path / "checkpoint"


def read_offset():
    return float(os.getenv("OFFSET"))


def compute_sphere(x):
    return x @ x + read_offset()


def write_checkpoint(task, path, algorithm=ALGORITHM, seed=1):
    nb.run(algorithm, task, BUDGET, seed, checkpoint=path, callback=lambda step: step.number == 3)


def assert_rejected(task, path, message, algorithm=ALGORITHM, seed=1):
    content = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        nb.run(algorithm, task, BUDGET, seed, checkpoint=path)
    assert path.read_bytes() == content


def resume_run(task, path, algorithm=ALGORITHM, seed=1):
    step_numbers = []
    run = nb.run(algorithm, task, BUDGET, seed, checkpoint=path, callback=lambda step: step_numbers.append(step.number))
    assert step_numbers == [4, 5, 6]
    return run


def test_corrupt_or_truncated_file_is_rejected(path):
    task = nb.CEC2013(4)
    write_checkpoint(task, path)
    content = path.read_bytes()
    for index in [*range(0, 100, 3), *range(100, len(content), 97), len(content) - 1]:
        flipped = content[:index] + bytes([content[index] ^ 1 << index % 8]) + content[index + 1 :]
        for corrupt_content in (flipped, content[:index], content + b"\0"):
            path.write_bytes(corrupt_content)
            assert_rejected(task, path, "is corrupt")


def test_other_run_or_unrelated_file_is_rejected_with_cause(path):
    write_checkpoint(nb.CEC2013(4), path)
    assert_rejected(nb.CEC2013(4), path, "belongs to another seed:", seed=2)
    assert_rejected(nb.CEC2013(5), path, "belongs to another algorithm and task:", algorithm=nb.GA(12))
    path.write_text("unrelated content")
    assert_rejected(nb.CEC2013(4), path, "is not a checkpoint")


def test_changed_data_file_is_rejected_until_restored(path):
    task = nb.Function(lambda x: np.loadtxt("offset.txt"), 2, maximize=True)
    np.savetxt("offset.txt", [1.25])
    write_checkpoint(task, path)
    np.savetxt("offset.txt", [1001])
    assert_rejected(task, path, "task has changed .* scored 1.25 now scores 1001.0")
    np.savetxt("offset.txt", [1.25])
    assert resume_run(task, path).loss == 1.25


@pytest.mark.parametrize(
    ("task", "offset"),
    [
        (nb.Function(compute_sphere, 2), "1e-9"),
        (nb.Function(compute_sphere, 2), "nan"),
        (nb.Function(lambda x: x @ x + read_offset() * (x[0] > 2), 2), "1"),
        (nb.Function(lambda x, rng: compute_sphere(x) + rng.normal(), 2, noisy=True), "0.01"),
        (nb.Function(lambda x: compute_sphere(x) + random.gauss(), 2, noisy=True), "20"),
        (nb.Function(lambda x: compute_sphere(x) + random.gauss(), 2), "-20"),
    ],
    ids=["small", "undefined", "local", "seeded noise", "global noise", "undeclared noise"],
)
def test_changed_environment_variable_is_rejected(task, offset, path, monkeypatch):
    random.seed(0)
    write_checkpoint(task, path)
    monkeypatch.setenv("OFFSET", offset)
    assert_rejected(task, path, "task has changed")


@pytest.mark.parametrize("algorithm", [nb.SGD(0.01), nb.BatchWise(nb.OnePlusOneES(), batch_size=5, evaluations=3)])
def test_changed_network_is_rejected(algorithm, path, monkeypatch):
    import torch

    class OffsetLinear(torch.nn.Linear):
        def forward(self, x):
            return super().forward(x) + read_offset()

    x = np.random.default_rng(0).normal(size=(10, 2))
    task = nb.Regression(x, x[:, 0], module=OffsetLinear(2, 1))
    write_checkpoint(task, path, algorithm)
    monkeypatch.setenv("OFFSET", "1")
    assert_rejected(task, path, "task has changed", algorithm)


@pytest.mark.parametrize(
    "task",
    [
        nb.Function(lambda x, rng: x @ x + rng.normal(), 2, noisy=True),
        nb.Function(lambda x: x @ x + np.random.standard_cauchy(), 2, noisy=True),
        nb.Function(lambda x: x @ x + random.gauss(), 2),
        nb.Function(lambda x: float(np.random.random() < 0.1), 2, noisy=True),
        nb.Function(lambda x: np.nan if np.random.random() < 0.2 else x @ x, 2),
        nb.Function(lambda x: (x**2).sum(axis=1) * (1 + 1e-7 * (len(x) > 1)), 2, vectorized=True),
    ],
    ids=["seeded", "heavy-tailed", "undeclared", "binary", "failing", "rounding depends on shape"],
)
def test_unchanged_noisy_task_resumes_bit_identically(task, path):
    for seed in range(10):
        random.seed(seed)
        np.random.seed(seed)
        full_run = nb.run(ALGORITHM, task, BUDGET, seed)
        random.seed(seed)
        np.random.seed(seed)
        write_checkpoint_before_final_evaluations(task, path, seed)
        resumed_run = resume_run(task, path, seed=seed)
        np.testing.assert_equal((resumed_run.curve, resumed_run.spent), (full_run.curve, full_run.spent))
        path.unlink()


def write_checkpoint_before_final_evaluations(task, path, seed):
    """Write a checkpoint, and rewind the global generators to it: a noisy run re-evaluates its result when it stops."""
    states = []

    def stop_at_step_3(step):
        states[:] = random.getstate(), np.random.get_state()
        return step.number == 3

    nb.run(ALGORITHM, task, BUDGET, seed, checkpoint=path, callback=stop_at_step_3)
    random.setstate(states[0])
    np.random.set_state(states[1])


def test_only_resuming_calls_function_outside_budget(path, capsys):
    task = nb.Function(lambda x: print() or x @ x, 2)
    write_checkpoint(task, path)
    assert len(capsys.readouterr().out) == 40
    resume_run(task, path)
    assert 30 < len(capsys.readouterr().out) <= 39
