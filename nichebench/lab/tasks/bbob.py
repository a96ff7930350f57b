"""Regression on COCO's two-dimensional BBOB functions (Sun 2024, section 3.1)."""

from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ... import validation
from ..models.mlp import MLP, parse_hidden_sizes
from .base import Init, Task
from .network import Dataset, NetworkProblem

if TYPE_CHECKING:
    import torch

Scaler = Literal["training", "own"]
THESIS_LEARNING_RATE = 1e-5
_TEST_STREAM = 1
_VALIDATION_STREAM = 2


@dataclass(frozen=True)
class BBOB(Task):
    """Learn instance 1 of a BBOB function from points drawn uniformly in [-5, 5]². Each seed draws its own points.

    An algorithm that is given no learning rate or `init` uses that of the thesis.

    Args:
        function: The function's number, from 1 to 24.
        standardize: Whether the inputs are scaled to mean 0 and variance 1.
        scale_targets: Whether the targets are mapped to [0, 1].
        samples: The number of points in the training set, and in each test set.
        hidden: The sizes of the network's ReLU layers.

    Raises:
        ValueError: If an argument is out of range.
    """

    function: int
    _: KW_ONLY
    standardize: bool = True
    scale_targets: bool = False
    samples: int = 5000
    hidden: tuple[int, ...] = (50, 20)

    is_bit_exact = True

    def __post_init__(self) -> None:
        validation.require_integer("function", self.function, 1, 24)
        validation.require_integer("samples", self.samples, 2, 100_000_000)
        object.__setattr__(self, "hidden", parse_hidden_sizes(self.hidden))

    @property
    def label(self) -> str:
        label = f"F{self.function}"
        if not self.standardize:
            label += ", raw inputs"
        if self.scale_targets:
            label += ", scaled targets"
        return label

    @property
    def network(self) -> MLP:
        return MLP(2, *self.hidden, 1)

    def problem(self, seed: int) -> NetworkProblem:
        def load_held_out() -> Dataset:
            return self._scale_dataset(_generate_held_out_set(self.function, self.samples, _TEST_STREAM, 0), seed)

        x, y = self._scale_dataset(_generate_training_set(self.function, self.samples, seed), seed)
        return _ThesisProblem(self.network, x, y, load_held_out=load_held_out)

    def test_set(self, index: int, seed: int, scaler: Scaler = "training") -> NetworkProblem:
        """Return test set `index`, for networks trained on `seed`.

        With scaler="own", its inputs are standardized by their own mean and variance, not by the training set's.
        """
        dataset = _generate_held_out_set(self.function, self.samples, _TEST_STREAM, index)
        return NetworkProblem(self.network, *self._scale_dataset(dataset, seed, scaler))

    def create_validation_set(self, seed: int) -> NetworkProblem:
        dataset = _generate_held_out_set(self.function, self.samples, _VALIDATION_STREAM, 0)
        return NetworkProblem(self.network, *self._scale_dataset(dataset, seed))

    def module(self, weights: np.ndarray, seed: int) -> "torch.nn.Module":
        from ..backends.torch.scaling import Rescale

        module = self.network.to_module(weights)
        input_scaler, target_scaler = _fit_scalers(self.function, self.samples, seed)
        if self.standardize:
            module.insert(0, Rescale(input_scaler.mean_, input_scaler.scale_))
        if self.scale_targets:
            module.append(Rescale(target_scaler.min_, target_scaler.scale_))
        return module

    def surfaces(self, weights: np.ndarray, seed: int, points: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Return the true and the predicted values at raw points (m, 2), for a network trained on `seed`."""
        points = np.array(points, float, order="C")
        if points.ndim != 2 or points.shape[1] != 2:
            raise ValueError(f"points must have shape (m, 2), got {points.shape}")
        x, y = self._scale_dataset(_create_dataset(self.function, points), seed)
        return y[:, 0], self.network.predict(weights, x)[:, 0]

    def _scale_dataset(self, dataset: Dataset, seed: int, scaler: Scaler = "training") -> Dataset:
        x, y = dataset
        if self.standardize:
            if scaler == "own":
                input_scaler = _fit_standard_scaler(x)
            else:
                input_scaler, _ = _fit_scalers(self.function, self.samples, seed)
            x = input_scaler.transform(x)
        if self.scale_targets:
            _, target_scaler = _fit_scalers(self.function, self.samples, seed)
            y = target_scaler.transform(y)
        return x.astype(np.float32), y.astype(np.float32)


class _ThesisProblem(NetworkProblem):
    """A problem whose default `init` and learning rate are those of Sun 2024."""

    def default_init(self, published: Init) -> Init:
        return published

    def default_rate(self, adam: bool) -> float:
        return THESIS_LEARNING_RATE


def get_cached_test_set(task: BBOB, index: int, seed: int, scaler: Scaler) -> NetworkProblem:
    """Return `task.test_set(index, seed, scaler)` from a cache. Callers must not modify it.

    Scaling a test set and laying it out for the kernels costs as much as evaluating 50 networks on it.
    """
    if type(task) is not BBOB:  # a subclass may read state that is not in the cache key
        return task.test_set(index, seed, scaler)
    is_seed_independent = scaler == "own" and not task.scale_targets
    return _create_test_set(task, index, 0 if is_seed_independent else seed, scaler)


@lru_cache(maxsize=128)
def _create_test_set(task: BBOB, index: int, seed: int, scaler: Scaler) -> NetworkProblem:
    return task.test_set(index, seed, scaler)


def _create_dataset(function: int, x: np.ndarray) -> Dataset:
    """Return the points x (m, 2) and the function's values (m, 1) at them."""
    import cocoex

    return x, np.reshape(cocoex.BareProblem("bbob", int(function), 2, 1)(x), (-1, 1))


@lru_cache(maxsize=8)
def _generate_training_set(function: int, sample_count: int, seed: int) -> Dataset:
    return _create_dataset(function, np.random.RandomState(seed).uniform(-5, 5, (sample_count, 2)))


@lru_cache(maxsize=128)
def _generate_held_out_set(function: int, sample_count: int, stream: int, index: int) -> Dataset:
    """Return a test or validation set. Its generator is not the training sets', so no training seed reproduces it."""
    rng = np.random.default_rng(np.random.SeedSequence(index, spawn_key=(stream,)))
    return _create_dataset(function, rng.uniform(-5, 5, (sample_count, 2)))


def _fit_standard_scaler(x: np.ndarray) -> Any:
    from sklearn.preprocessing import StandardScaler

    return StandardScaler().fit(x)


@lru_cache(maxsize=8)
def _fit_scalers(function: int, sample_count: int, seed: int) -> tuple[Any, Any]:
    """Return the input scaler and the target scaler of the training set for `seed`."""
    from sklearn.preprocessing import MinMaxScaler

    x, y = _generate_training_set(function, sample_count, seed)
    return _fit_standard_scaler(x), MinMaxScaler().fit(y)
