"""Squared error and cross-entropy on one block of samples.

Losses accumulate in `loss_sums`, which has one sum per position in the block. Only the first `valid_count` samples of
a block contribute. A loss buffer holds `loss_sums` and then `scratch`, of SCRATCH_SIZE floats each.
"""

import numpy as np

from .activations.softmax import apply_softmax
from .codegen.compiler import jit_subroutine
from .codegen.elementary import log
from .codegen.layout import BLOCK_SIZE
from .codegen.pointers import Pointer, get_pointer
from .codegen.simd import SIMD_WIDTH, broadcast, compare_less, load

SCRATCH_SIZE = 2 * BLOCK_SIZE
LOSS_BUFFER_SIZE = 2 * SCRATCH_SIZE


@jit_subroutine
def add_squared_error(loss_sums: Pointer, outputs: Pointer, y: Pointer, output_count: int, valid_count: int) -> None:
    """Add each sample's squared error to `loss_sums`."""
    for j in range(output_count):
        for s in range(BLOCK_SIZE):
            error = outputs[j * BLOCK_SIZE + s] - y[j * BLOCK_SIZE + s]
            loss_sums[s] += error * error if s < valid_count else np.float32(0)


@jit_subroutine
def _add_cross_entropy(
    loss_sums: Pointer, logits: Pointer, y: Pointer, output_count: int, valid_count: int, scratch: Pointer
) -> None:
    """Add each sample's cross-entropy for one-hot `y` to `loss_sums`, and replace `logits` with probabilities."""
    target_logits = get_pointer(loss_sums, BLOCK_SIZE)
    for s in range(BLOCK_SIZE):
        target_logits[s] = 0
    for j in range(output_count):
        for s in range(BLOCK_SIZE):
            target_logits[s] += logits[j * BLOCK_SIZE + s] * y[j * BLOCK_SIZE + s]
    apply_softmax(logits, output_count, scratch)
    for s in range(BLOCK_SIZE):
        loss = scratch[s] - target_logits[s] + log(scratch[BLOCK_SIZE + s])
        loss_sums[s] += loss if s < valid_count else np.float32(0)


@jit_subroutine
def add_loss(
    loss_sums: Pointer,
    outputs: Pointer,
    y: Pointer,
    output_count: int,
    valid_count: int,
    classify: bool,
    scratch: Pointer,
) -> None:
    """Add each sample's cross-entropy if `classify`, or else its squared error, to `loss_sums`."""
    if classify:
        _add_cross_entropy(loss_sums, outputs, y, output_count, valid_count, scratch)
    else:
        add_squared_error(loss_sums, outputs, y, output_count, valid_count)


@jit_subroutine
def add_loss_and_set_deltas(
    loss_sums: Pointer,
    deltas: Pointer,
    outputs: Pointer,
    y: Pointer,
    output_count: int,
    valid_count: int,
    term_count: int,
    classify: bool,
) -> None:
    """Add each sample's loss to `loss_sums`, and set `deltas` to the derivatives of a mean over `term_count` terms."""
    add_loss(loss_sums, outputs, y, output_count, valid_count, classify, get_pointer(loss_sums, SCRATCH_SIZE))
    scale = np.float32((1 if classify else 2) / term_count)
    for j in range(0, output_count * BLOCK_SIZE, BLOCK_SIZE):
        for s in range(BLOCK_SIZE):
            deltas[j + s] = (outputs[j + s] - y[j + s]) * scale if s < valid_count else np.float32(0)


@jit_subroutine
def _compute_total(loss_sums: Pointer) -> float:
    total = 0.0
    for s in range(BLOCK_SIZE):
        total += loss_sums[s]
    return total


@jit_subroutine
def is_above_cutoff(loss_sums: Pointer, cutoff: float) -> bool:
    """Return whether the total of `loss_sums` exceeds `cutoff`."""
    # A necessary condition is much cheaper to test: some lane exceeds cutoff / SIMD_WIDTH.
    lane_sums = load(loss_sums) + load(get_pointer(loss_sums, SIMD_WIDTH))
    return (
        compare_less(broadcast(np.float32(cutoff / SIMD_WIDTH)), lane_sums) != 0 and _compute_total(loss_sums) > cutoff
    )


@jit_subroutine
def flush_loss_sums(loss_sums: Pointer) -> float:
    """Return the total of `loss_sums`, and reset them to 0."""
    total = _compute_total(loss_sums)
    for s in range(BLOCK_SIZE):
        loss_sums[s] = 0
    return total
