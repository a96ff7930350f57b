"""Skips the inputs that are zero for a whole block of samples, as image margins and one-hot columns often are."""

import numpy as np

from ..activations.elementwise import apply_activation
from ..activations.softmax import apply_softmax
from ..codegen.compiler import jit_subroutine
from ..codegen.layout import BLOCK_SIZE, VECTORS_PER_BLOCK
from ..codegen.matmul import make_matmul
from ..codegen.pointers import Pointer, get_pointer
from .layer_table import ACTIVATION, BIAS_OFFSET, INPUT_COUNT, LINEAR, OUTPUT_OFFSET, RELU, SOFTMAX, UNIT_COUNT

MAX_NONZERO_FRACTION = 0.9  # above this, indexing the inputs costs more than it saves
NOT_SPARSE = np.empty((0, 0), np.int64)

_sparse_matmul_bias = make_matmul(add_bias=True, is_sparse=True)


def find_nonzero_inputs(blocks: np.ndarray) -> np.ndarray:
    """Return (blocks, 1 + inputs): each block's number of nonzero inputs, then their indices.

    Return NOT_SPARSE if `blocks` (blocks, inputs, BLOCK_SIZE) has too few inputs or too few zeros to save time.
    """
    if blocks.shape[1] < BLOCK_SIZE:
        return NOT_SPARSE
    is_nonzero = blocks.any(axis=2)
    if is_nonzero.mean() > MAX_NONZERO_FRACTION:
        return NOT_SPARSE
    indices = np.argsort(~is_nonzero, axis=1, kind="stable")
    return np.column_stack([is_nonzero.sum(axis=1), indices]).astype(np.int64, order="C")


@jit_subroutine
def run_first_layer(
    weights: Pointer, layers: np.ndarray, x: Pointer, nonzero_inputs: Pointer, activations: Pointer, scratch: Pointer
) -> Pointer:
    """Return a pointer to the first layer's outputs. `nonzero_inputs` is the block's row of `find_nonzero_inputs`."""
    out = get_pointer(activations, layers[0, OUTPUT_OFFSET])
    biases = get_pointer(weights, layers[0, BIAS_OFFSET])
    unit_count, stride = layers[0, UNIT_COUNT], layers[0, INPUT_COUNT]
    depth, indices = nonzero_inputs[0], get_pointer(nonzero_inputs, 1)
    _sparse_matmul_bias(out, BLOCK_SIZE, weights, stride, 1, x, BLOCK_SIZE, unit_count, depth, biases, 1, indices)
    if layers[0, ACTIVATION] == RELU:
        for k in range(unit_count * BLOCK_SIZE):
            out[k] = np.float32(0) if out[k] < 0 else out[k]
    elif layers[0, ACTIVATION] == SOFTMAX:
        apply_softmax(out, unit_count, scratch)
    elif layers[0, ACTIVATION] != LINEAR:
        apply_activation(layers[0, ACTIVATION], out, unit_count, 0, VECTORS_PER_BLOCK)
    return out
