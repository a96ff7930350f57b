"""The measures of runs on the BBOB regression task match a direct computation."""

import numpy as np
import pytest

import nichebench as nb

TASK = nb.BBOB(3, samples=200, hidden=(6,))


@pytest.fixture(scope="module")
def pool():
    return [nb.run(nb.GA(8), TASK, nb.Budget(steps=1), seed) for seed in range(1, 6)]


def compute_expected_losses(run, problem):
    predictions = (TASK.network.predict(weights, problem.x) for weights in run.population)
    return np.array([np.mean((prediction - problem.y) ** 2) for prediction in predictions])


@pytest.mark.parametrize("scaler", ["training", "own"])
def test_test_loss_methods_match_direct_computation(pool, scaler):
    losses = np.array(
        [[compute_expected_losses(run, TASK.test_set(i, run.seed, scaler)) for i in range(4)] for run in pool]
    )
    assert nb.TestLoss(1, scaler=scaler, sets=4).of_pool(pool) == pytest.approx(
        losses.min(axis=(0, 2)).mean(), rel=1e-5
    )
    best_losses = losses[0, :, pool[0].losses.argmin()]
    assert nb.TestLoss(2, scaler=scaler, sets=4).of_pool(pool[:1]) == pytest.approx(best_losses.mean(), rel=1e-5)


def test_own_scaler_keeps_target_scaling_of_training_set():
    task = nb.BBOB(3, samples=200, scale_targets=True)
    for seed in (1, 2):
        run = nb.run(nb.SGD(0.01), task, nb.Budget(steps=5), seed)
        [expected] = task.test_set(0, seed, "own").losses(run.best[None])
        assert nb.TestLoss(2, scaler="own", sets=1).of_pool([run]) == expected


def test_validation_set_selects_one_network_for_all_test_sets(pool):
    validation_losses = np.array([compute_expected_losses(run, TASK.create_validation_set(run.seed)) for run in pool])
    run_index, individual_index = np.unravel_index(validation_losses.argmin(), validation_losses.shape)
    test_sets = [TASK.test_set(i, run_index + 1) for i in range(4)]
    expected = np.mean([compute_expected_losses(pool[run_index], test_set)[individual_index] for test_set in test_sets])
    assert nb.TestLoss(1, validation=True, sets=4).of_pool(pool) == pytest.approx(expected, rel=1e-5)


def test_pools_use_disjoint_seeds():
    arm = nb.Arm(nb.SGD(), TASK, nb.Budget(steps=1), measure=nb.TestLoss(1))
    assert [seed for index in range(3) for seed in arm.get_seeds(7, index)] == list(range(7, 22))


def test_single_run_measures_match_direct_computation(pool):
    run, problem = pool[0], TASK.problem(1)
    assert nb.RelativeLoss("variance").of_run(run) == pytest.approx(run.loss / problem.y.var())
    assert nb.RelativeLoss("untrained").of_run(run) == run.loss / run.curve[0]
    assert nb.Peaks(1e-6).of_run(run) == len(np.unique(run.population, axis=0))
    test_losses = compute_expected_losses(run, TASK.test_set(0, 1))
    assert nb.HeldOut().of_run(run) == pytest.approx(test_losses[run.losses.argmin()])
    with pytest.raises(ValueError, match="no held-out accuracy"):
        nb.HeldOut("accuracy").of_run(run)
