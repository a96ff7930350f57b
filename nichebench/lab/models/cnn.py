"""Small convolutional networks, computed by the compiled kernels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ... import validation
from ..backends import numba as kernels
from ..backends.numba.activations.formulas import parse_activation
from ..backends.numba.cnn.stages import CONVOLUTION, Pair, Shape, Stage
from .base import Scorer
from .cnn_layers import Conv, Dense, Layer, MaxPool, Pool
from .compiled import CompiledNetwork, create_torch_activation, to_float32_rows

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True, init=False)
class CNN(CompiledNetwork):
    """A convolutional network for a task's `module=`: `CNN((1, 8, 8), Conv(8, 3), "relu", MaxPool(2), Dense(10))`.

    It does not require torch. Parameters are float32, in torch's order and with torch's default initialization.

    Args:
        image: The (channels, height, width) of one sample.
        layers: Any of `Conv`, `MaxPool` and `AvgPool`, and then at least one `Dense`. Each but the last may be
            followed by an activation's name, as in `MLP`, but not by "softmax".

    Raises:
        ValueError: If the layers are not in that order, or a window is larger than its input.
        TypeError: If a layer has another type.
    """

    image: Shape
    layers: tuple[Layer, ...]

    def __init__(self, image: Shape, *layers: Layer) -> None:
        if not isinstance(image, tuple | list) or len(image) != 3:
            raise ValueError(f"image must be (channels, height, width), such as (1, 28, 28), got {image!r}")
        for size in image:
            validation.require_integer("each of the image's sizes", size)
        _validate_layers(layers)
        vars(self).update(image=tuple(map(int, image)), layers=layers)
        for stage in self.stages:
            if min(stage.output_shape) < 1:
                raise ValueError(
                    f"a window of size {stage.window} is larger than its input of size {stage.input_shape[1:]}"
                )

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        stages: list[Stage] = []
        for layer in self.layers:
            if isinstance(layer, str):
                stages[-1] = stages[-1]._replace(activation=layer)
            else:
                stages.append(layer.to_stage(stages[-1].output_shape if stages else self.image))
        return tuple(stages)

    @property
    def layer_shapes(self) -> list[Pair]:
        return [stage.weight_shape for stage in self.stages if stage.kind == CONVOLUTION]

    @property
    def input_shape(self) -> Shape:
        return self.image

    def predict(self, weights: ArrayLike, x: ArrayLike) -> np.ndarray:
        """Return the outputs (m, outputs) for weights (size,) and x (m, channels, height, width)."""
        weights = self._to_weight_vector(weights)
        return kernels.predict_cnn(self.stages, weights, to_float32_rows("x", x, *self.image))

    def create_scorer(self, x: np.ndarray, y: np.ndarray, classify: bool) -> Scorer:
        return kernels.CNNEvaluator(self.stages, classify, x, y)

    def _create_training_kernel(self, x: np.ndarray, y: np.ndarray, classify: bool) -> "kernels.NetworkTrainer":
        return kernels.create_cnn_trainer(self.stages, classify, x, y)

    def _create_torch_layers(self) -> Iterator["torch.nn.Module"]:
        from torch import nn

        stages = iter(self.stages)
        is_flat = False
        for layer in self.layers:
            if isinstance(layer, str):
                yield create_torch_activation(layer)
                continue
            stage = next(stages)
            geometry = stage.window, stage.stride, stage.padding
            if isinstance(layer, Dense):
                if not is_flat:
                    yield nn.Flatten()
                    is_flat = True
                yield nn.utils.skip_init(nn.Linear, math.prod(stage.input_shape), stage.channels)
            elif isinstance(layer, Conv):
                yield nn.utils.skip_init(nn.Conv2d, stage.input_shape[0], stage.channels, *geometry)
            elif isinstance(layer, MaxPool):
                yield nn.MaxPool2d(*geometry)
            else:
                yield nn.AvgPool2d(*geometry)


def _validate_layers(layers: tuple[Any, ...]) -> None:
    """Raise if a layer has an unsupported type or position."""
    for index, layer in enumerate(layers):
        validation.require_instance(
            "each layer", layer, (Conv, Pool, Dense, str), 'nb.Conv(8, 3), "relu" or nb.Dense(10)'
        )
        if isinstance(layer, str):
            if not parse_activation(layer).formula:
                raise ValueError(f"a CNN cannot have the activation {layer!r}; the classification loss applies it")
            if index == 0 or isinstance(layers[index - 1], str):
                raise ValueError(f"the activation {layer!r} must follow a Conv, a pooling layer or a Dense")
        elif not isinstance(layer, Dense) and any(isinstance(previous, Dense) for previous in layers[:index]):
            raise ValueError(f"{type(layer).__name__} cannot follow a Dense, which flattens the image")
    if not layers or not isinstance(layers[-1], Dense):
        actual = repr(layers[-1]) if layers else "no layers"
        raise ValueError(f"the last layer must be a Dense with one unit per output and no activation, got {actual}")
