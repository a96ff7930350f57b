"""The layer table: one integer row per layer, with its sizes and the offsets of its weights and activations."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..activations.elementwise import get_activation_address
from ..codegen.layout import BLOCK_SIZE, TILE_SIZE, round_up

# The columns. Unit j's weights start at WEIGHT_OFFSET + j * WEIGHT_STRIDE, and its bias is at
# BIAS_OFFSET + j * BIAS_STRIDE. The layer reads activations at INPUT_OFFSET and writes them at OUTPUT_OFFSET.
# In training, each activation's derivative, and later its delta, is stored DELTA_OFFSET floats past it.
INPUT_COUNT, UNIT_COUNT, WEIGHT_OFFSET, WEIGHT_STRIDE, BIAS_OFFSET, BIAS_STRIDE = range(6)
ACTIVATION, INPUT_OFFSET, OUTPUT_OFFSET, DELTA_OFFSET = range(6, 10)

# ACTIVATION is one of these codes, which the dense kernels inline, or else an address for `apply_activation`.
LINEAR, RELU, SOFTMAX = range(3)
_ACTIVATION_CODES = {"linear": LINEAR, "relu": RELU, "softmax": SOFTMAX}


class WeightLayout(NamedTuple):
    """A layer's columns from INPUT_COUNT to BIAS_STRIDE."""

    input_count: int
    unit_count: int
    weight_offset: int
    weight_stride: int
    bias_offset: int
    bias_stride: int


def get_activation_buffer_size(unit_count: int) -> int:
    """Return the floats for a layer's activations, a row of ones for the bias gradient, and padding."""
    return round_up(unit_count + 1, TILE_SIZE) * BLOCK_SIZE


def lay_out_weights(input_count: int, unit_count: int, offset: int, padded: bool) -> tuple[WeightLayout, int]:
    """Return the layout of a layer's parameters from `offset` on, and the offset at which they end.

    They are in torch's order, or, if `padded`, in whole tiles with the bias as one more column.
    """
    if padded:
        weight_stride = bias_stride = round_up(input_count + 1, TILE_SIZE)
        bias_offset = offset + input_count
        end = offset + round_up(unit_count, TILE_SIZE) * weight_stride
    else:
        weight_stride, bias_stride = input_count, 1
        bias_offset = offset + unit_count * input_count
        end = bias_offset + unit_count
    return WeightLayout(input_count, unit_count, offset, weight_stride, bias_offset, bias_stride), end


@lru_cache
def build_layer_table(sizes: tuple[int, ...], activations: tuple[str, ...], padded: bool) -> tuple[np.ndarray, int]:
    """Return an MLP's layer table, and the floats that its parameters occupy.

    A `padded` table is for training, and reserves space for the targets after the activations.
    """
    rows = []
    weights_size = input_offset = 0
    delta_offset = sum(map(get_activation_buffer_size, (*sizes, sizes[-1]))) if padded else 0
    for input_count, unit_count, name in zip(sizes, sizes[1:], activations, strict=False):
        weight_layout, weights_size = lay_out_weights(input_count, unit_count, weights_size, padded)
        activation = _ACTIVATION_CODES[name] if name in _ACTIVATION_CODES else get_activation_address(name)
        output_offset = input_offset + get_activation_buffer_size(input_count)
        rows.append((*weight_layout, activation, input_offset, output_offset, delta_offset))
        input_offset = output_offset
    return np.array(rows, np.int64), weights_size
