"""Each activation's values and derivatives match float64 torch."""

import numpy as np
import pytest
import torch

import nichebench as nb
from nichebench.lab.backends.numba.activations.formulas import ACTIVATIONS
from nichebench.lab.models.compiled import create_torch_activation

NAMES = [*(name for name in ACTIVATIONS if name != "softmax"), "leaky_relu(-2.5)", "elu(1e-05)"]
MAGNITUDES = np.concatenate([np.linspace(0, 12, 1500), np.geomspace(1e-20, 1e15, 500)])
POINTS = np.concatenate([MAGNITUDES, -MAGNITUDES]).astype("f4")


def compute_expected_values_and_derivatives(name):
    points = torch.tensor(POINTS, dtype=torch.float64, requires_grad=True)
    values = create_torch_activation(name)(points)
    return values.detach().numpy(), torch.autograd.grad(values.sum(), points)[0].numpy()


def compute_values(name, points):
    return nb.MLP(1, 1, 1, activations=[name]).predict([1, 0, 1, 0], points[:, None])[:, 0]


@pytest.mark.parametrize("name", NAMES)
def test_values_match_torch_within_rounding_error(name):
    expected, _ = compute_expected_values_and_derivatives(name)
    np.testing.assert_allclose(compute_values(name, POINTS), expected, rtol=5e-7, atol=2e-7)
    is_near_zero = np.abs(POINTS) < 1e-3
    np.testing.assert_allclose(compute_values(name, POINTS[is_near_zero]), expected[is_near_zero], rtol=1e-6)
    assert np.isnan(compute_values(name, np.float32([np.nan])))


@pytest.mark.parametrize("name", NAMES)
def test_derivatives_match_torch_within_rounding_error(name):
    # Each point is a unit's bias. One step moves the unit's weight from 0 to its derivative times the output's delta.
    unit_count = len(POINTS)
    network = nb.MLP(1, unit_count, 1, activations=[name])
    population = np.concatenate([np.zeros(unit_count), POINTS, np.full(unit_count, 2.0**-80), [0]]).astype("f4")[None]
    train = network.create_trainer(np.ones((1, 1), "f4"), np.full((1, 1), 2.0**40, "f4"), False)
    train(population, np.array([1]), nb.Training(False, 2.0**39, None), np.zeros(1, "u8"), None)
    _, expected = compute_expected_values_and_derivatives(name)
    np.testing.assert_allclose(population[0, :unit_count], expected, rtol=5e-7, atol=1e-6)


@pytest.mark.parametrize("name", ["Tanh", "tanh(2)", "elu()", "elu(nan)", torch.nn.Tanh(), None], ids=repr)
def test_unknown_activation_is_rejected(name):
    with pytest.raises(ValueError, match=r"an activation must be one of .*'tanh'"):
        nb.MLP(2, 3, 1, activations=[name])
