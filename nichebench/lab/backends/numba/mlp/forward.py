"""The forward pass of one MLP on one block of samples."""

import numpy as np

from ..activations.elementwise import apply_activation
from ..activations.softmax import apply_softmax
from ..codegen.compiler import jit_subroutine
from ..codegen.layout import BLOCK_SIZE
from ..codegen.matmul import matmul_bias, matmul_bias_relu
from ..codegen.partial_blocks import ActiveVectors
from ..codegen.pointers import Pointer, get_pointer
from .layer_table import (
    ACTIVATION,
    BIAS_OFFSET,
    BIAS_STRIDE,
    DELTA_OFFSET,
    INPUT_COUNT,
    LINEAR,
    OUTPUT_OFFSET,
    RELU,
    SOFTMAX,
    UNIT_COUNT,
    WEIGHT_OFFSET,
    WEIGHT_STRIDE,
)


@jit_subroutine
def run_forward_pass(
    weights: Pointer,
    layers: np.ndarray,
    first_layer: int,
    x: Pointer,
    activations: Pointer,
    scratch: Pointer,
    active_vectors: ActiveVectors,
) -> Pointer:
    """Pass `x` through the layers from index `first_layer` on, and return a pointer to the last layer's outputs."""
    for i in range(first_layer, len(layers)):
        out = get_pointer(activations, layers[i, OUTPUT_OFFSET])
        unit_count, input_count = layers[i, UNIT_COUNT], layers[i, INPUT_COUNT]
        w, w_stride = get_pointer(weights, layers[i, WEIGHT_OFFSET]), layers[i, WEIGHT_STRIDE]
        b, b_stride = get_pointer(weights, layers[i, BIAS_OFFSET]), layers[i, BIAS_STRIDE]
        if layers[i, ACTIVATION] == RELU:
            matmul_bias_relu(
                out, BLOCK_SIZE, w, w_stride, 1, x, BLOCK_SIZE, unit_count, input_count, b, b_stride, active_vectors
            )
        else:
            matmul_bias(
                out, BLOCK_SIZE, w, w_stride, 1, x, BLOCK_SIZE, unit_count, input_count, b, b_stride, active_vectors
            )
            if layers[i, ACTIVATION] == SOFTMAX:
                apply_softmax(out, unit_count, scratch)
            elif layers[i, ACTIVATION] != LINEAR:
                apply_activation(layers[i, ACTIVATION], out, unit_count, layers[i, DELTA_OFFSET], len(active_vectors))
        x = out
    return x
