"""The layers from which a `CNN` is declared."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from ... import validation
from ..backends.numba.cnn.stages import AVERAGE_POOL, CONVOLUTION, MAX_POOL, Pair, Shape, Stage


@dataclass(frozen=True)
class Conv:
    """A convolution, as torch's `Conv2d`. Each size is an integer or a pair (height, width).

    Args:
        channels: The number of filters. Each has a bias.
        size: The size of the window.
        stride: The step from one window to the next.
        padding: The zero padding on each side.

    Raises:
        ValueError: If an argument is out of range.
    """

    channels: int
    size: int | Pair
    _: KW_ONLY
    stride: int | Pair = 1
    padding: int | Pair = 0

    def __post_init__(self) -> None:
        validation.require_integer("channels", self.channels)
        size, stride, padding = _parse_geometry(self.size, self.stride, self.padding)
        vars(self).update(channels=int(self.channels), size=size, stride=stride, padding=padding)

    def to_stage(self, input_shape: Shape) -> Stage:
        return Stage(CONVOLUTION, input_shape, self.channels, *_parse_geometry(self.size, self.stride, self.padding))


@dataclass(frozen=True)
class Pool:
    """The base class of the pooling layers."""

    size: int | Pair
    _: KW_ONLY
    stride: int | Pair | None = None
    padding: int | Pair = 0

    kind: ClassVar[int]

    def __post_init__(self) -> None:
        stride = self.size if self.stride is None else self.stride
        size, stride, padding = _parse_geometry(self.size, stride, self.padding)
        if any(2 * axis_padding > axis_size for axis_padding, axis_size in zip(padding, size, strict=True)):
            raise ValueError(f"padding must be at most half of the pool's size {self.size}, got {self.padding}")
        vars(self).update(size=size, stride=stride, padding=padding)

    def to_stage(self, input_shape: Shape) -> Stage:
        return Stage(self.kind, input_shape, input_shape[0], *_parse_geometry(self.size, self.stride, self.padding))


class MaxPool(Pool):
    """Max pooling, as torch's `MaxPool2d`. Each size is an integer or a pair (height, width).

    Args:
        size: The size of the window.
        stride: The step from one window to the next. The default is `size`.
        padding: How far the windows extend past each side of the input.

    Raises:
        ValueError: If an argument is out of range, or `padding` exceeds half of `size`.
    """

    kind = MAX_POOL


class AvgPool(Pool):
    """Average pooling, as torch's `AvgPool2d`. It takes the arguments of `MaxPool`, and pads with zeros."""

    kind = AVERAGE_POOL


@dataclass(frozen=True)
class Dense:
    """A fully connected layer, as torch's `Linear`. The first one flattens the image.

    Args:
        units: The number of outputs.

    Raises:
        ValueError: If `units` is below 1.
    """

    units: int

    def __post_init__(self) -> None:
        validation.require_integer("units", self.units)
        vars(self).update(units=int(self.units))

    def to_stage(self, input_shape: Shape) -> Stage:
        # A dense layer is a convolution whose window covers its whole input.
        return Stage(CONVOLUTION, input_shape, self.units, input_shape[1:])


Layer = Conv | MaxPool | AvgPool | Dense | str  # a string names an activation


def _parse_geometry(size: Any, stride: Any, padding: Any) -> tuple[Pair, Pair, Pair]:
    """Validate the arguments and return each as a pair (height, width)."""
    return _parse_pair("size", size, 1), _parse_pair("stride", stride, 1), _parse_pair("padding", padding, 0)


def _parse_pair(name: str, value: Any, minimum: int) -> Pair:
    height, width = value if isinstance(value, tuple | list) and len(value) == 2 else (value, value)
    validation.require_integer(name, height, minimum)
    validation.require_integer(name, width, minimum)
    return int(height), int(width)
