"""The dense training kernel: backpropagation through any MLP, at any batch size."""

from typing import Any

import numpy as np

from ..activations.softmax import backpropagate_softmax
from ..codegen.compiler import jit_subroutine
from ..codegen.layout import BLOCK_SIZE, TILE_SIZE, allocate_zeros
from ..codegen.matmul import make_matmul, matmul
from ..codegen.pair_tiles import add_dot_products
from ..codegen.partial_blocks import ActiveVectors, get_active_vectors, jit_kernel_per_vector_count
from ..codegen.pointers import Pointer, get_pointer
from ..losses import LOSS_BUFFER_SIZE, SCRATCH_SIZE, add_loss_and_set_deltas
from ..training.batches import gather_active_vectors
from ..training.epochs import Schedule, make_epoch_loop
from .forward import run_forward_pass
from .layer_table import (
    ACTIVATION,
    DELTA_OFFSET,
    INPUT_COUNT,
    INPUT_OFFSET,
    OUTPUT_OFFSET,
    RELU,
    SOFTMAX,
    UNIT_COUNT,
    WEIGHT_OFFSET,
    WEIGHT_STRIDE,
    build_layer_table,
)
from .packing import repack_weights

_matmul_masked = make_matmul(epilogue="mask")
_matmul_scaled = make_matmul(epilogue="scale")


class DenseKernel:
    """The training kernel for `samples` (m, inputs + outputs), whose rows hold the inputs and then the targets."""

    get_active_vectors = staticmethod(get_active_vectors)

    def __init__(
        self, sizes: tuple[int, ...], activations: tuple[str, ...], classify: bool, samples: np.ndarray
    ) -> None:
        self._layers, self.padded_size = build_layer_table(sizes, activations, padded=True)
        self.train = _train_network
        self.fixed_arguments = self._layers, samples, classify
        self.sample_count = len(samples)
        self.multiply_adds_per_sample = self.padded_size

    def allocate_buffers(self) -> tuple[np.ndarray, ...]:
        """Return the arguments of `train` from `network` to `order`."""
        layers = self._layers
        workspace = allocate_zeros(2, int(layers[0, DELTA_OFFSET]))  # the activations and targets; the deltas
        for ones_offset in layers[:, INPUT_OFFSET] + layers[:, INPUT_COUNT] * BLOCK_SIZE:
            workspace[0, ones_offset : ones_offset + BLOCK_SIZE] = 1
        order = np.empty(self.sample_count + BLOCK_SIZE, np.int32)
        return allocate_zeros(2, self.padded_size), workspace, allocate_zeros(LOSS_BUFFER_SIZE), order


@jit_subroutine
def _run_backward_pass(
    weights: Pointer,
    gradient: Pointer,
    layers: np.ndarray,
    activations: Pointer,
    deltas: Pointer,
    scratch: Pointer,
    active_vectors: ActiveVectors,
) -> None:
    """Add one block's gradient to `gradient`, given the last layer's deltas."""
    for i in range(len(layers) - 1, -1, -1):
        input_count, unit_count, stride = layers[i, INPUT_COUNT], layers[i, UNIT_COUNT], layers[i, WEIGHT_STRIDE]
        dy = get_pointer(deltas, layers[i, OUTPUT_OFFSET])
        x = get_pointer(activations, layers[i, INPUT_OFFSET])
        for j in range(0, unit_count, TILE_SIZE):
            gradient_row = get_pointer(gradient, layers[i, WEIGHT_OFFSET] + j * stride)
            for k in range(0, stride, TILE_SIZE):
                dy_rows, x_rows = get_pointer(dy, j * BLOCK_SIZE), get_pointer(x, k * BLOCK_SIZE)
                add_dot_products(get_pointer(gradient_row, k), stride, dy_rows, x_rows, active_vectors)
        if i == 0:
            break
        dx = get_pointer(deltas, layers[i, INPUT_OFFSET])
        w = get_pointer(weights, layers[i, WEIGHT_OFFSET])
        if layers[i - 1, ACTIVATION] == RELU:
            _matmul_masked(
                dx, BLOCK_SIZE, w, 1, stride, dy, BLOCK_SIZE, input_count, unit_count, x, BLOCK_SIZE, active_vectors
            )
        elif layers[i - 1, ACTIVATION] > SOFTMAX:  # an address: the forward pass left the derivatives in dx
            _matmul_scaled(
                dx, BLOCK_SIZE, w, 1, stride, dy, BLOCK_SIZE, input_count, unit_count, dx, BLOCK_SIZE, active_vectors
            )
        else:
            matmul(dx, BLOCK_SIZE, w, 1, stride, dy, BLOCK_SIZE, input_count, unit_count, x, BLOCK_SIZE, active_vectors)
            if layers[i - 1, ACTIVATION] == SOFTMAX:
                backpropagate_softmax(dx, x, input_count, scratch)


@jit_subroutine
def _accumulate_block(
    context: Any,
    weights: Pointer,
    gradient: Pointer,
    loss_sums: Pointer,
    sample_indices: Pointer,
    valid_count: int,
    term_count: int,
) -> None:
    layers, samples, classify, activations, y, deltas, active_vectors = context
    input_count, output_count = layers[0, INPUT_COUNT], layers[-1, UNIT_COUNT]
    sample_stride = input_count + output_count
    scratch = get_pointer(loss_sums, SCRATCH_SIZE)
    gather_active_vectors(activations, samples, sample_stride, input_count, sample_indices, active_vectors)
    targets = get_pointer(samples, input_count)
    gather_active_vectors(y, targets, sample_stride, output_count, sample_indices, active_vectors)
    outputs = run_forward_pass(weights, layers, np.int64(0), activations, activations, scratch, active_vectors)
    output_deltas = get_pointer(deltas, layers[-1, OUTPUT_OFFSET])
    add_loss_and_set_deltas(loss_sums, output_deltas, outputs, y, output_count, valid_count, term_count, classify)
    _run_backward_pass(weights, gradient, layers, activations, deltas, scratch, active_vectors)


_run_epochs = make_epoch_loop(_accumulate_block)


@jit_kernel_per_vector_count
def _train_network(
    weights: np.ndarray,
    layers: np.ndarray,
    samples: np.ndarray,
    classify: bool,
    schedule: Schedule,
    moments: np.ndarray,
    update_count: np.ndarray,
    network: np.ndarray,
    workspace: np.ndarray,
    loss_buffer: np.ndarray,
    order: np.ndarray,
    active_vectors: ActiveVectors,
) -> float:
    repack_weights(get_pointer(weights, 0), network, layers, np.bool_(False))
    output_count = layers[-1, UNIT_COUNT]
    y = get_pointer(workspace, workspace.shape[1] - output_count * BLOCK_SIZE)
    deltas = get_pointer(workspace, workspace.shape[1])
    context = layers, get_pointer(samples, 0), classify, get_pointer(workspace, 0), y, deltas, active_vectors
    loss_sums = get_pointer(loss_buffer, 0)
    terms_per_sample = 1 if classify else output_count
    mean_loss = _run_epochs(
        context, network, loss_sums, order, len(samples), terms_per_sample, schedule, moments, update_count
    )
    repack_weights(get_pointer(weights, 0), network, layers, np.bool_(True))
    return mean_loss
