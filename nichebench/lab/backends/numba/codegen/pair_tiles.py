"""Dot products and squared distances of TILE_SIZE x TILE_SIZE pairs of rows, emitted as LLVM vector code.

A panel is a group of rows of BLOCK_SIZE floats. The order of additions is the same on every CPU.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils

from .compiler import HAS_AVX512
from .emitter import INT32, INT64, ZERO_VECTOR, Emitter, define_intrinsic
from .layout import BLOCK_SIZE, LANE_COUNT, TILE_SIZE, VECTORS_PER_BLOCK

_ROWS_PER_PASS = TILE_SIZE if HAS_AVX512 else 1  # rows of A whose accumulators fit the registers

_RowGetter = Callable[[Any, int], Any]  # returns the pointer for a panel index and a row index


def _emit_pair_sums(
    emitter: Emitter,
    panel_count: Any,
    get_a_row: _RowGetter,
    get_b_row: _RowGetter,
    vector_count: int = VECTORS_PER_BLOCK,
    is_distance: bool = False,
) -> Any:
    """Return a vector whose lane i * TILE_SIZE + j is the dot product, or squared distance, of A[i] and B[j].

    A and B each have TILE_SIZE rows in each of `panel_count` panels.
    """
    builder = emitter.builder
    b_indices = range(TILE_SIZE)
    row_sums = []
    for first_row in range(0, TILE_SIZE, _ROWS_PER_PASS):
        a_indices = range(first_row, first_row + _ROWS_PER_PASS)
        accumulators = {(i, j): cgutils.alloca_once_value(builder, ZERO_VECTOR) for i in a_indices for j in b_indices}
        with cgutils.for_range(builder, panel_count) as panel:
            a_rows = {i: get_a_row(panel.index, i) for i in a_indices}
            b_rows = [get_b_row(panel.index, j) for j in b_indices]
            for column in range(0, vector_count * LANE_COUNT, LANE_COUNT):
                a_vectors = {i: emitter.load(emitter.offset_pointer(a_rows[i], column)) for i in a_indices}
                for j in b_indices:
                    b_vector = emitter.load(emitter.offset_pointer(b_rows[j], column))
                    for i in a_indices:
                        if is_distance:
                            difference = builder.fsub(a_vectors[i], b_vector)
                            emitter.accumulate(accumulators[i, j], difference, difference)
                        else:
                            emitter.accumulate(accumulators[i, j], a_vectors[i], b_vector)
        for i in a_indices:
            row_sums.append(emitter.reduce_vectors([builder.load(accumulators[i, j]) for j in b_indices], 1))
    return emitter.reduce_vectors(row_sums, TILE_SIZE)


def _make_row_getter(emitter: Emitter, first_row: Any, panel_stride: Any) -> _RowGetter:
    """Return the getter for rows that are contiguous within each panel."""

    def get_row(panel: Any, row: int) -> Any:
        return emitter.offset_pointer(emitter.offset_pointer(first_row, panel, panel_stride), row * BLOCK_SIZE)

    return get_row


def _emit_add_to_tile(emitter: Emitter, c: Any, c_stride: Any, sums: Any) -> None:
    for i in range(TILE_SIZE):
        row_sums = emitter.shuffle(sums, sums, range(i * TILE_SIZE, (i + 1) * TILE_SIZE))
        c_row = emitter.offset_pointer(c, i, c_stride)
        emitter.store(emitter.builder.fadd(emitter.load(c_row, row_sums.type), row_sums), c_row)


@define_intrinsic()
def add_dot_products(emitter: Emitter, c: Any, c_stride: Any, a: Any, b: Any, active_vectors: Any) -> None:
    """Add the dot product of A[i] and B[j] to C[i, j], for TILE_SIZE rows of each."""
    get_a_row, get_b_row = _make_row_getter(emitter, a, 0), _make_row_getter(emitter, b, 0)
    sums = _emit_pair_sums(emitter, INT64(1), get_a_row, get_b_row, active_vectors.type.count)
    _emit_add_to_tile(emitter, c, c_stride, sums)


@define_intrinsic()
def add_window_products(
    emitter: Emitter,
    c: Any,
    c_stride: Any,
    a: Any,
    panel_stride: Any,
    b: Any,
    b_offsets: Any,
    panel_count: Any,
    active_vectors: Any,
) -> None:
    """Add dot products as `add_dot_products` does, over panels. In panel p, B[j] is at b_offsets[p * c_stride + j]."""

    def get_b_row(panel: Any, row: int) -> Any:
        panel_offsets = emitter.offset_pointer(b_offsets, panel, c_stride)
        return emitter.offset_pointer(b, emitter.builder.load(emitter.offset_pointer(panel_offsets, row)))

    get_a_row = _make_row_getter(emitter, a, panel_stride)
    sums = _emit_pair_sums(emitter, panel_count, get_a_row, get_b_row, active_vectors.type.count)
    _emit_add_to_tile(emitter, c, c_stride, sums)


@define_intrinsic()
def add_squared_distances(
    emitter: Emitter, c: Any, a: Any, b: Any, panel_count: Any, panel_stride: Any, cutoff: Any
) -> Any:
    """Add the squared distance of A[i] and B[j] to C[i * TILE_SIZE + j]. Return whether any sum is below cutoff[0]."""
    get_a_row, get_b_row = _make_row_getter(emitter, a, panel_stride), _make_row_getter(emitter, b, panel_stride)
    previous_sums = emitter.load(c)
    sums = emitter.builder.fadd(
        previous_sums, _emit_pair_sums(emitter, panel_count, get_a_row, get_b_row, is_distance=True)
    )
    emitter.store(sums, c)
    below_mask = emitter.compare("<", sums, emitter.load_broadcast(cutoff))
    return emitter.builder.icmp_unsigned("!=", below_mask, below_mask.type(0))


@define_intrinsic(types.float32)
def sum_squares(emitter: Emitter, values: Any, panel_count: Any) -> Any:
    """Return the sum of squares of `panel_count` * BLOCK_SIZE values, added in the order of `add_squared_distances`."""
    builder = emitter.builder
    accumulator = cgutils.alloca_once_value(builder, ZERO_VECTOR)
    with cgutils.for_range(builder, builder.mul(panel_count, INT64(VECTORS_PER_BLOCK))) as loop:
        vector = emitter.load(emitter.offset_pointer(values, loop.index, LANE_COUNT))
        emitter.accumulate(accumulator, vector, vector)
    return builder.extract_element(emitter.reduce_vectors([builder.load(accumulator)] * LANE_COUNT, 1), INT32(0))
