"""Tests of learning-rate schedules, and of `nb.run`'s callback, progress, start and checkpoint options."""

import subprocess
import sys

import numpy as np
import pytest

import nichebench as nb

NETWORK_TASK = nb.BBOB(3, samples=100, hidden=(5, 3))
FUNCTION_TASK = nb.CEC2013(4)
BUDGET = nb.Budget(steps=12)


def test_schedule_scales_learning_rate_of_each_epoch():
    progress_values = []

    def halve_rate(progress):
        progress_values.append(progress)
        return 0.5

    scheduled_run = nb.run(nb.SGD(2e-5, schedule=halve_rate), NETWORK_TASK, nb.Budget(steps=4))
    constant_run = nb.run(nb.SGD(1e-5), NETWORK_TASK, nb.Budget(steps=4))
    np.testing.assert_array_equal(scheduled_run.best, constant_run.best)
    assert progress_values == [0, 0.25, 0.5, 0.75]


def test_built_in_schedules_return_expected_factors():
    assert [nb.CosineDecay(0.2)(progress) for progress in (0, 0.5, 1)] == pytest.approx([1, 0.6, 0.2])
    assert [nb.StepDecay()(progress) for progress in (0.49, 0.5, 0.8)] == pytest.approx([1, 0.1, 0.01])


def test_callback_receives_every_step_and_can_stop_run():
    losses = []

    def record_until_step_5(step):
        losses.append(step.loss)
        return step.number == 5

    stopped_run = nb.run(nb.GA(10), FUNCTION_TASK, BUDGET, callback=record_until_step_5)
    full_run = nb.run(nb.GA(10), FUNCTION_TASK, BUDGET)
    assert losses == stopped_run.curve.tolist() == full_run.curve[:6].tolist()


def test_progress_bar_reaches_100_percent(capsys):
    nb.run(nb.SGD(), NETWORK_TASK, BUDGET, progress=True)
    assert "100%" in capsys.readouterr().err


def test_start_accepts_run_module_or_vector():
    trained_run = nb.run(nb.Adam(0.1), NETWORK_TASK, BUDGET)
    for start in (trained_run, trained_run.module(), trained_run.best):
        assert nb.run(nb.GA(4), NETWORK_TASK, BUDGET, start=start).curve[0] == trained_run.loss


def test_start_rejects_wrong_dimension():
    trained_run = nb.run(nb.Adam(0.1), NETWORK_TASK, BUDGET)
    with pytest.raises(ValueError, match="vectors of 2 numbers"):
        nb.run(nb.GA(4), FUNCTION_TASK, BUDGET, start=trained_run)


def test_start_is_rejected_by_algorithm_that_would_ignore_it():
    with pytest.raises(ValueError, match="start must be None for HillValley"):
        nb.run(nb.HillValley(), FUNCTION_TASK, BUDGET, start=[0, 0])


@pytest.mark.parametrize(
    ("algorithm", "task"),
    [
        (nb.Adam(1e-2, schedule=nb.CosineDecay()), NETWORK_TASK),
        (nb.SGD(momentum=0.9), NETWORK_TASK),
        (nb.GASGD(6, niching=nb.Sharing(2)), NETWORK_TASK),
        (nb.GeneticallyTrained(4), NETWORK_TASK),
        (nb.ES(3, 10), NETWORK_TASK),
        (nb.BatchWise(nb.OnePlusOneES(), batch_size=30, evaluations=5), NETWORK_TASK),
        (nb.SepCMAES(), FUNCTION_TASK),
        (nb.Nevergrad("OnePlusOne"), FUNCTION_TASK),
        (nb.NEA2(), FUNCTION_TASK),
        (nb.HillValley(), FUNCTION_TASK),
    ],
    ids=lambda argument: argument.label,
)
def test_stopped_run_resumes_bit_identically(algorithm, task, tmp_path):
    path = tmp_path / "checkpoint"
    nb.run(algorithm, task, BUDGET, checkpoint=path, callback=lambda step: step.number == 5)
    step_numbers = []
    resumed_run = nb.run(
        algorithm, task, BUDGET, checkpoint=path, callback=lambda step: step_numbers.append(step.number)
    )
    full_run = nb.run(algorithm, task, BUDGET)
    assert step_numbers[0] == 6
    np.testing.assert_equal(resumed_run.curve, full_run.curve)
    np.testing.assert_equal(resumed_run.spent, full_run.spent)
    np.testing.assert_equal(resumed_run.population, full_run.population)


def test_killed_run_resumes_from_checkpoint(tmp_path):
    script = """
import os
import nichebench as nb

def exit_at_step_5(step):
    if step.number == 5:
        os._exit(9)

nb.run(nb.GA(10), nb.CEC2013(4), nb.Budget(steps=12), checkpoint="checkpoint", callback=exit_at_step_5)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 9
    path = tmp_path / "checkpoint"
    step_numbers = []
    resumed_run = nb.run(
        nb.GA(10), FUNCTION_TASK, BUDGET, checkpoint=path, callback=lambda step: step_numbers.append(step.number)
    )
    assert step_numbers[0] > 0
    np.testing.assert_array_equal(resumed_run.population, nb.run(nb.GA(10), FUNCTION_TASK, BUDGET).population)
