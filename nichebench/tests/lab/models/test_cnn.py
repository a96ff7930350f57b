"""`nb.CNN`: its crossover units, cache key, independence of torch, and argument validation."""

import subprocess
import sys

import numpy as np
import pytest
from torch import nn

import nichebench as nb
from nichebench.execution.cache_keys import compute_keys

IMAGES = np.random.default_rng(0).normal(size=(30, 2, 7, 7))
LABELS = np.arange(30) % 3
SMALL_CNN = nb.CNN((2, 7, 7), nb.Conv(4, 3), "relu", nb.MaxPool(2), nb.Dense(3))


@pytest.mark.parametrize("kind", ["node", "layer"])
def test_cnn_crossover_units_match_torch_backend(kind):
    module = SMALL_CNN.to_module(np.zeros(SMALL_CNN.size)).append(nn.Dropout())  # dropout selects the torch backend
    torch_network = nb.Classification(IMAGES, LABELS, module=module).network
    np.testing.assert_array_equal(SMALL_CNN.get_unit_indices(kind), torch_network.get_unit_indices(kind))


def test_cache_key_distinguishes_pooling_layers():
    def compute_cache_key(pool):
        task = nb.Classification(IMAGES, LABELS, module=nb.CNN((2, 7, 7), pool, nb.Dense(3)))
        return compute_keys(nb.Arm(nb.SGD(), task, nb.Budget(steps=1))).runs

    pools = nb.MaxPool(2), nb.MaxPool((2, 2), stride=2), nb.AvgPool(2), nb.MaxPool(2, stride=1)
    assert len({compute_cache_key(pool) for pool in pools} - {None}) == 3


def test_cnn_trains_without_importing_torch():
    code = """if True:
        import sys, numpy as np, nichebench as nb
        cnn = nb.CNN((1, 3, 3), nb.Conv(2, 2), "gelu", nb.Dense(2))
        task = nb.Classification(np.eye(9).reshape(9, 1, 3, 3), np.arange(9) % 2, module=cnn)
        print(nb.run(nb.Adam(0.1), task, nb.Budget(steps=50)).loss < 0.1, "torch" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["True", "False"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nb.CNN((8, 8), nb.Dense(3)), r"image must be \(channels"),
        (lambda: nb.CNN((1, 8, 8), nb.Conv(2, 3)), "last layer must be a Dense"),
        (lambda: nb.CNN((1, 8, 8), nb.Dense(3), nb.MaxPool(1), nb.Dense(3)), "MaxPool cannot follow a Dense"),
        (lambda: nb.CNN((1, 8, 8), "relu", nb.Dense(3)), "must follow"),
        (lambda: nb.CNN((1, 8, 8), nb.Dense(3), "softmax", nb.Dense(3)), "softmax"),
        (lambda: nb.CNN((1, 8, 8), nb.MaxPool(4), nb.Conv(2, 3), nb.Dense(3)), r"\(3, 3\) is larger .* \(2, 2\)"),
        (lambda: nb.CNN((1, 8, 8), nn.Conv2d(1, 2, 3), nb.Dense(3)), "each layer must be something like"),
        (lambda: nb.Conv(2, 3, stride=0), "stride must be"),
        (lambda: nb.AvgPool(2, padding=2), "at most half"),
        (lambda: nb.Classification(IMAGES[:, 0], LABELS, module=nb.CNN((1, 7, 7), nb.Dense(3))), r"x\[:, None\]"),
        (lambda: nb.Classification(IMAGES, LABELS % 2, module=SMALL_CNN), "3 outputs, but y requires 2"),
        (lambda: SMALL_CNN.predict(np.zeros(SMALL_CNN.size), IMAGES[:, :1]), r"x must have shape \(n, 2, 7, 7\)"),
    ],
)
def test_invalid_cnn_argument_is_rejected(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
