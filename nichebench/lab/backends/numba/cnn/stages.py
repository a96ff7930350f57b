"""The kernels' description of a CNN: stages that each slide a window over a feature map, then apply an activation."""

import math
from typing import NamedTuple

CONVOLUTION, MAX_POOL, AVERAGE_POOL = range(3)

Pair = tuple[int, int]
Shape = tuple[int, int, int]  # channels, height, width


class Stage(NamedTuple):
    """A convolution or a pooling layer, with its activation. `channels` is the number of output channels."""

    kind: int
    input_shape: Shape
    channels: int
    window: Pair
    stride: Pair = (1, 1)
    padding: Pair = (0, 0)
    activation: str = "linear"

    @property
    def output_shape(self) -> Shape:
        axes = zip(self.input_shape[1:], self.window, self.stride, self.padding, strict=True)
        height, width = ((size + 2 * padding - window) // stride + 1 for size, window, stride, padding in axes)
        return self.channels, height, width

    @property
    def weight_shape(self) -> Pair:
        """The number of weights per filter, and the number of filters. Both are 0 for a pooling layer."""
        if self.kind != CONVOLUTION:
            return 0, 0
        return self.input_shape[0] * math.prod(self.window), self.channels


def count_multiply_adds(stages: tuple[Stage, ...]) -> int:
    """Return the multiply-adds of one sample's forward pass."""
    return sum(stage.weight_shape[0] * math.prod(stage.output_shape) for stage in stages)
