"""The forward pass of one CNN on one block of samples."""

import numpy as np

from ..activations.elementwise import apply_activation
from ..codegen.compiler import jit_subroutine
from ..codegen.layout import BLOCK_SIZE, TILE_SIZE
from ..codegen.matmul import make_matmul
from ..codegen.partial_blocks import ActiveVectors
from ..codegen.pointers import Pointer, get_pointer
from ..mlp.layer_table import (
    ACTIVATION,
    BIAS_OFFSET,
    BIAS_STRIDE,
    DELTA_OFFSET,
    INPUT_COUNT,
    LINEAR,
    OUTPUT_OFFSET,
    WEIGHT_OFFSET,
    WEIGHT_STRIDE,
)
from .layout import ARGMAX_OFFSET, CHANNEL_COUNT, KIND, POSITION_COUNT, POSITION_STRIDE, TAP_COUNT, WINDOW_TABLE
from .pooling import apply_average_pool, apply_max_pool
from .stages import CONVOLUTION, MAX_POOL

_convolve = make_matmul(add_bias=True, gather_b_rows=True)


@jit_subroutine
def run_forward_pass(
    weights: Pointer,
    layers: np.ndarray,
    index_tables: Pointer,
    x: Pointer,
    activations: Pointer,
    active_vectors: ActiveVectors,
) -> Pointer:
    """Pass the feature map `x` through every stage, and return a pointer to the last stage's outputs."""
    for i in range(len(layers)):
        kind, channel_count = layers[i, KIND], layers[i, CHANNEL_COUNT]
        input_count, tap_count = layers[i, INPUT_COUNT], layers[i, TAP_COUNT]
        w, w_stride = get_pointer(weights, layers[i, WEIGHT_OFFSET]), layers[i, WEIGHT_STRIDE]
        b, b_stride = get_pointer(weights, layers[i, BIAS_OFFSET]), layers[i, BIAS_STRIDE]
        # A convolution's window table has an entry per weight and one for the bias, padded to whole tiles.
        window_stride = (input_count + TILE_SIZE) // TILE_SIZE * TILE_SIZE if kind == CONVOLUTION else tap_count
        size = channel_count * BLOCK_SIZE
        for p in range(layers[i, POSITION_COUNT]):
            out = get_pointer(activations, layers[i, OUTPUT_OFFSET] + p * layers[i, POSITION_STRIDE])
            window = get_pointer(index_tables, layers[i, WINDOW_TABLE] + p * window_stride)
            if kind == CONVOLUTION:
                _convolve(
                    out, BLOCK_SIZE, w, w_stride, 1, x, window, channel_count, input_count, b, b_stride, active_vectors
                )
            elif kind == MAX_POOL:
                apply_max_pool(out, x, window, tap_count, size, layers[i, ARGMAX_OFFSET], active_vectors)
            else:
                apply_average_pool(out, x, window, tap_count, size, active_vectors)
            if layers[i, ACTIVATION] != LINEAR:
                apply_activation(
                    layers[i, ACTIVATION], out, channel_count, layers[i, DELTA_OFFSET], len(active_vectors)
                )
        x = get_pointer(activations, layers[i, OUTPUT_OFFSET])
    return x
