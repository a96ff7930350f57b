"""Multilayer perceptrons, computed by the compiled kernels."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ... import validation
from ..backends import numba as kernels
from ..backends.numba.activations.formulas import parse_activation
from .base import Scorer
from .compiled import CompiledNetwork, create_torch_activation, to_float32_rows

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True, init=False)
class MLP(CompiledNetwork):
    """A multilayer perceptron with a linear output layer, such as `MLP(2, 50, 20, 1)`.

    Parameters are float32, in torch's order: each layer's weight matrix row by row, then its biases.

    Args:
        sizes: The number of inputs, of each hidden layer's units, and of outputs.
        activations: For each hidden layer, "relu" (the default), "tanh", "sigmoid", "gelu", "gelu_tanh", "silu", "elu",
            "leaky_relu", "linear" or "softmax". "leaky_relu(0.2)" sets the slope, and "elu(0.5)" sets alpha.
        init: "torch" is torch's default for `Linear`; "glorot" is Glorot-uniform weights with zero biases.

    Raises:
        ValueError: If a size is below 1, or `activations` does not name one activation per hidden layer.
    """

    sizes: tuple[int, ...]
    activations: tuple[str, ...]
    init: Literal["torch", "glorot"]

    def __init__(
        self, *sizes: int, activations: Sequence[str] | None = None, init: Literal["torch", "glorot"] = "torch"
    ) -> None:
        if len(sizes) < 2:
            raise ValueError(f"sizes must include at least the input and output sizes, got {sizes}")
        for size in sizes:
            validation.require_integer("each of the layer sizes", size)
        if isinstance(activations, str):
            raise ValueError(
                f"activations must be a list with one name per hidden layer, such as [{activations!r}] * 2, "
                f"got {activations!r}"
            )
        hidden_count = len(sizes) - 2
        names = ("relu",) * hidden_count if activations is None else tuple(activations)
        if len(names) != hidden_count:
            raise ValueError(f"activations must have {hidden_count} names, one per hidden layer, got {len(names)}")
        for name in names:
            parse_activation(name)  # raises for an unknown name
        validation.require_choice("init", init, ("torch", "glorot"))
        vars(self).update(sizes=tuple(map(int, sizes)), activations=names, init=init)

    @property
    def layer_shapes(self) -> list[tuple[int, int]]:
        return list(pairwise(self.sizes))

    @property
    def input_shape(self) -> tuple[int]:
        return (self.sizes[0],)

    def mse(self, population: ArrayLike, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        """Return the mean squared errors (n,) of a population (n, size) on x (m, inputs) and y (m,) or (m, outputs)."""
        y = np.asarray(y, np.float32)
        y = to_float32_rows("y", y[:, None] if y.ndim == 1 else y, self.sizes[-1])
        x = to_float32_rows("x", x, self.sizes[0])
        if len(x) != len(y) or not len(x):
            raise ValueError(f"x and y must have the same, nonzero number of rows, got {len(x)} and {len(y)}")
        return self.create_scorer(x, y, classify=False)(to_float32_rows("population", population, self.size))

    def predict(self, weights: ArrayLike, x: ArrayLike) -> np.ndarray:
        """Return the outputs (m, outputs) for weights (size,) and x (m, inputs)."""
        weights = self._to_weight_vector(weights)
        return kernels.predict_mlp(self.sizes, self._layer_activations, weights, to_float32_rows("x", x, self.sizes[0]))

    def create_scorer(self, x: np.ndarray, y: np.ndarray, classify: bool) -> Scorer:
        return kernels.MLPEvaluator(self.sizes, self._layer_activations, classify, x, y)

    def _create_training_kernel(self, x: np.ndarray, y: np.ndarray, classify: bool) -> "kernels.NetworkTrainer":
        return kernels.create_mlp_trainer(self.sizes, self._layer_activations, classify, x, y)

    def _get_init_bounds(self, fan_in: int, unit_count: int) -> tuple[float, float]:
        if self.init == "glorot":
            return math.sqrt(6 / (fan_in + unit_count)), 0
        return super()._get_init_bounds(fan_in, unit_count)

    def _create_torch_layers(self) -> Iterator["torch.nn.Module"]:
        from torch import nn

        for index, (fan_in, unit_count) in enumerate(self.layer_shapes):
            if index > 0:
                yield create_torch_activation(self.activations[index - 1])
            yield nn.utils.skip_init(nn.Linear, fan_in, unit_count)

    @property
    def _layer_activations(self) -> tuple[str, ...]:
        """The activation of every layer, the output layer included."""
        return (*self.activations, "linear")


def parse_hidden_sizes(hidden: Any) -> tuple[int, ...]:
    """Validate a task's `hidden` argument and return it as a tuple of ints."""
    validation.require_instance("hidden", hidden, (tuple, list), "(50, 20)")
    for size in hidden:
        validation.require_integer("each size in hidden", size)
    return tuple(map(int, hidden))
