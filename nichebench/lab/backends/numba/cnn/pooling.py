"""Forward and backward passes of max pooling and average pooling at one position.

`size` is the number of floats in all channels of a position. `window` holds the offset of each tap's first row in `x`,
which is negative in the padding.
"""

import numpy as np
from numpy import float32

from ..codegen.compiler import jit_subroutine
from ..codegen.layout import BLOCK_SIZE, LANE_COUNT
from ..codegen.partial_blocks import ActiveVectors
from ..codegen.pointers import Pointer, get_pointer
from ..codegen.simd import SIMD_WIDTH, broadcast, compare_equal, compare_less, load, make_zeros, select, store


@jit_subroutine
def _get_loop_stride(active_vectors: ActiveVectors) -> int:
    """Return a stride that skips the second half of each row if it is unused."""
    return SIMD_WIDTH if len(active_vectors) * LANE_COUNT > SIMD_WIDTH else BLOCK_SIZE


@jit_subroutine
def apply_max_pool(
    out: Pointer,
    x: Pointer,
    window: Pointer,
    tap_count: int,
    size: int,
    argmax_offset: int,
    active_vectors: ActiveVectors,
) -> None:
    """Write each window's maximum to `out`, and its tap `argmax_offset` floats past it, unless that offset is 0.

    As in torch, NaN propagates, and a tie selects the first tap.
    """
    for k in range(0, size, _get_loop_stride(active_vectors)):
        maximum, argmax = broadcast(float32(-np.inf)), make_zeros()
        for tap in range(tap_count):
            if window[tap] >= 0:
                value = load(get_pointer(x, window[tap] + k))
                is_new_maximum = compare_less(maximum, value) | ~compare_equal(value, value)
                maximum = select(is_new_maximum, value, maximum)
                argmax = select(is_new_maximum, broadcast(float32(tap)), argmax)
        store(get_pointer(out, k), maximum)
        if argmax_offset:
            store(get_pointer(out, argmax_offset + k), argmax)


@jit_subroutine
def apply_average_pool(
    out: Pointer, x: Pointer, window: Pointer, tap_count: int, size: int, active_vectors: ActiveVectors
) -> None:
    """Write each window's mean to `out`. The padding counts as zeros."""
    for k in range(0, size, _get_loop_stride(active_vectors)):
        total = make_zeros()
        for tap in range(tap_count):
            if window[tap] >= 0:
                total = total + load(get_pointer(x, window[tap] + k))
        store(get_pointer(out, k), total * broadcast(float32(1 / tap_count)))


@jit_subroutine
def backpropagate_max_pool(
    dx: Pointer,
    dy: Pointer,
    argmax: Pointer,
    taps: Pointer,
    row_offsets: Pointer,
    consumer_count: int,
    size: int,
    active_vectors: ActiveVectors,
) -> None:
    """Multiply the derivatives in `dx` by the sum of the deltas `dy` of the windows whose maximum is this position."""
    for k in range(0, size, _get_loop_stride(active_vectors)):
        total = make_zeros()
        for n in range(consumer_count):
            is_maximum = compare_equal(load(get_pointer(argmax, row_offsets[n] + k)), broadcast(float32(taps[n])))
            total = total + select(is_maximum, load(get_pointer(dy, row_offsets[n] + k)), make_zeros())
        store(get_pointer(dx, k), total * load(get_pointer(dx, k)))


@jit_subroutine
def backpropagate_average_pool(
    dx: Pointer,
    dy: Pointer,
    tap_count: int,
    row_offsets: Pointer,
    consumer_count: int,
    size: int,
    active_vectors: ActiveVectors,
) -> None:
    """Multiply the derivatives in `dx` by the sum of the covering windows' deltas `dy`, divided by `tap_count`."""
    for k in range(0, size, _get_loop_stride(active_vectors)):
        total = make_zeros()
        for n in range(consumer_count):
            total = total + load(get_pointer(dy, row_offsets[n] + k))
        store(get_pointer(dx, k), total * broadcast(float32(1 / tap_count)) * load(get_pointer(dx, k)))
