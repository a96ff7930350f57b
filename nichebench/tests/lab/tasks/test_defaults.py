"""An algorithm without settings takes its learning rate and initialization from the task."""

import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_digits
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import nichebench as nb


@pytest.mark.parametrize("preprocess", [lambda x: x, lambda x: x / 16, scale], ids=["raw", "unit", "standardized"])
@pytest.mark.parametrize("optimizer", [nb.SGD(), nb.Adam()], ids=repr)
def test_default_learning_rate_learns_digits(optimizer, preprocess):
    x, y = load_digits(return_X_y=True)
    x, held_out_x, y, held_out_y = train_test_split(preprocess(x), y, random_state=1)
    task = nb.Classification(x, y, hidden=(32,), held_out=(held_out_x, held_out_y))
    run = nb.run(optimizer, task, nb.Budget(steps=30))
    assert nb.HeldOut("accuracy").of_run(run) > 0.88


def test_sgd_does_not_diverge_on_unscaled_targets():
    x, y = load_diabetes(return_X_y=True)
    assert nb.run(nb.SGD(), nb.Regression(scale(x), y, hidden=(32,)), nb.Budget(steps=30)).loss < 0.7 * y.var()


@pytest.mark.parametrize(
    ("implicit", "thesis_defaults", "network_defaults"),
    [
        (nb.GA(9), nb.GA(9, init="random"), nb.GA(9, init="task")),
        (nb.ES(2, 5), nb.ES(2, 5, init="zeros"), nb.ES(2, 5, init="task")),
        (nb.Adam(), nb.Adam(1e-5), nb.Adam(1e-3)),
        (nb.GASGD(4), nb.GASGD(4, init="random", optimizer=nb.SGD(1e-5)), nb.GASGD(4, init="task")),
    ],
    ids=lambda algorithm: algorithm.label,
)
def test_only_bbob_defaults_to_thesis_settings(implicit, thesis_defaults, network_defaults):
    bbob = nb.BBOB(1, samples=80, hidden=(3,))
    regression = nb.Regression(bbob.problem(1).x, bbob.problem(1).y, hidden=(3,))
    for task, explicit in ((bbob, thesis_defaults), (regression, network_defaults)):
        actual, expected = (nb.run(algorithm, task, nb.Budget(steps=3)) for algorithm in (implicit, explicit))
        np.testing.assert_array_equal(actual.population, expected.population)
