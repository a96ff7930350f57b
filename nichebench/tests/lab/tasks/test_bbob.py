"""The BBOB regression task: its datasets, scalers and modules."""

import cocoex
import numpy as np
import pytest
import torch

import nichebench as nb

TASK = nb.BBOB(3, samples=200, hidden=(6,))


def test_training_set_matches_thesis():
    problem = nb.BBOB(3, standardize=False).problem(4)
    x = np.random.RandomState(4).uniform(-5, 5, (5000, 2))
    np.testing.assert_array_equal(problem.x, x.astype("f4"))
    assert problem.y[17, 0] == np.float32(cocoex.BareProblem("bbob", 3, 2, 1)(x[17]))
    assert problem.size == 1191


@pytest.mark.parametrize(("function", "optimum"), [(1, 79.48), (7, 92.94), (22, -1000)])
def test_targets_include_optimum_offset(function, optimum):
    assert nb.BBOB(function).problem(1).y.min() == pytest.approx(optimum + 0.1, abs=0.11)


@pytest.mark.parametrize("function", range(1, 25))
def test_inputs_are_standardized_and_targets_scaled_to_unit_interval(function):
    problem = nb.BBOB(function, scale_targets=True, samples=100).problem(1)
    np.testing.assert_allclose([problem.x.mean(axis=0), problem.x.std(axis=0)], [[0, 0], [1, 1]], atol=1e-5)
    assert (problem.y.min(), problem.y.max()) == pytest.approx((0, 1), abs=1e-6)


@pytest.mark.parametrize("function", [0, 25, 3.5, "3"])
def test_invalid_function_number_is_rejected(function):
    with pytest.raises(ValueError, match="function"):
        nb.BBOB(function)


def test_held_out_sets_are_disjoint_from_training_sets():
    def create_problems(task):
        training_sets = [task.problem(seed) for seed in range(8)]
        test_sets = [task.test_set(index, 1) for index in range(8)]
        return [*training_sets, *test_sets, task.create_validation_set(1)]

    raw_task = nb.BBOB(3, samples=200, standardize=False)
    points = np.concatenate([problem.x for problem in create_problems(raw_task)])
    assert len(np.unique(points, axis=0)) == 200 * len(create_problems(TASK))


def test_only_own_scaler_centers_test_set():
    assert np.abs(TASK.test_set(0, 1, "own").x.mean(axis=0)).max() < 1e-6
    assert np.abs(TASK.test_set(0, 1).x.mean(axis=0)).max() > 1e-2


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("scale_targets", [True, False])
def test_run_module_maps_raw_inputs_to_raw_targets(standardize, scale_targets):
    task = nb.BBOB(1, samples=200, hidden=(6,), standardize=standardize, scale_targets=scale_targets)
    run = nb.run(nb.Adam(0.1), task, nb.Budget(steps=50), 2)
    raw_problem = nb.BBOB(1, samples=200, standardize=False).problem(2)
    loss = np.mean((run.module()(torch.tensor(raw_problem.x)).detach().numpy() - raw_problem.y) ** 2)
    assert loss == pytest.approx(run.loss * (np.ptp(raw_problem.y) ** 2 if scale_targets else 1), rel=1e-3)
    np.testing.assert_array_equal(torch.nn.utils.parameters_to_vector(run.module().parameters()).detach(), run.best)


@pytest.mark.parametrize("convert", [np.asfortranarray, np.float32, np.int64, np.ndarray.tolist])
def test_surfaces_accept_any_array_like(convert):
    weights = nb.run(nb.GA(8), TASK, nb.Budget(steps=1), 1).best
    points = np.arange(-4.0, 4).reshape(4, 2)
    np.testing.assert_array_equal(*(TASK.surfaces(weights, 1, x) for x in (convert(points), points)))


def test_infinite_weight_before_relu_gives_infinite_loss():
    weights = np.zeros((1, TASK.network.size), "f4")
    weights[0, 12] = -np.inf  # a hidden unit's bias
    assert TASK.problem(1).losses(weights)[0] == np.inf
