"""Converts a network's parameters between torch's order and the padded layout that training uses."""

import numpy as np

from ..codegen.compiler import jit_subroutine
from ..codegen.pointers import Pointer, get_pointer
from .layer_table import BIAS_OFFSET, BIAS_STRIDE, INPUT_COUNT, UNIT_COUNT, WEIGHT_OFFSET, WEIGHT_STRIDE


@jit_subroutine
def repack_weights(flat: Pointer, network: np.ndarray, layers: np.ndarray, to_flat: bool) -> None:
    """Copy parameters from `flat`, in torch's order, to the padded network[0]; or the reverse if `to_flat`."""
    padded = get_pointer(network, 0)
    for k in range(0 if to_flat else network.shape[1]):
        padded[k] = 0  # the padding may hold NaN from a network that diverged
    for i in range(len(layers)):
        input_count, unit_count = layers[i, INPUT_COUNT], layers[i, UNIT_COUNT]
        for j in range(unit_count):
            padded_row = get_pointer(padded, layers[i, WEIGHT_OFFSET] + j * layers[i, WEIGHT_STRIDE])
            _copy_floats(get_pointer(flat, j * input_count), padded_row, input_count, to_flat)
            padded_bias = get_pointer(padded, layers[i, BIAS_OFFSET] + j * layers[i, BIAS_STRIDE])
            _copy_floats(get_pointer(flat, unit_count * input_count + j), padded_bias, np.int64(1), to_flat)
        flat = get_pointer(flat, unit_count * (input_count + 1))


@jit_subroutine
def _copy_floats(source: Pointer, destination: Pointer, count: int, reverse: bool) -> None:
    if reverse:
        source, destination = destination, source
    for k in range(count):
        destination[k] = source[k]
