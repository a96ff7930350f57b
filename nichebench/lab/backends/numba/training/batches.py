"""Assigns samples to batches, and gathers them into blocks."""

from typing import Any

import numpy as np
from llvmlite import ir

from ..codegen.compiler import jit_kernel, jit_subroutine
from ..codegen.elementary import generate_random_bits
from ..codegen.emitter import Emitter, define_intrinsic
from ..codegen.layout import BLOCK_SIZE, LANE_COUNT, TILE_SIZE
from ..codegen.partial_blocks import ActiveVectors
from ..codegen.pointers import Pointer, get_pointer


@jit_kernel
def fill_permutation(order: np.ndarray, sample_count: int, seed: np.uint64, epoch: int) -> None:
    """Fill order[:sample_count] with the random permutation of `epoch` (inside-out Fisher-Yates)."""
    epoch_seed, indices = generate_random_bits(seed, epoch), get_pointer(order, 0)
    for s in range(sample_count):
        t = np.int64(((generate_random_bits(epoch_seed, s) >> np.uint64(32)) * np.uint64(s + 1)) >> np.uint64(32))
        indices[s] = indices[t]
        indices[t] = s


@jit_subroutine
def sort_batches(order: Pointer, sample_count: int, batch_size: int, ranks: Pointer, scratch: Pointer) -> None:
    """Replace each index in `order` with its rank, and sort each batch. `scratch` holds 2 * sample_count integers."""
    batch_by_rank, next_positions = scratch, get_pointer(scratch, sample_count)
    for batch in range(-(-sample_count // batch_size)):
        next_positions[batch] = batch * batch_size
        for position in range(batch * batch_size, min((batch + 1) * batch_size, sample_count)):
            batch_by_rank[ranks[order[position]]] = batch
    for rank in range(sample_count):
        batch = batch_by_rank[rank]
        position = next_positions[batch]
        order[position] = rank
        next_positions[batch] = position + 1


@jit_subroutine
def gather_block(
    block: Pointer, samples: Pointer, sample_stride: int, feature_count: int, sample_indices: Pointer
) -> None:
    """Transpose the BLOCK_SIZE rows of `samples` at `sample_indices` into one row of `block` per feature."""
    for d in range(feature_count):
        row, column = get_pointer(block, d * BLOCK_SIZE), get_pointer(samples, d)
        for s in range(BLOCK_SIZE):
            row[s] = column[sample_indices[s] * sample_stride]


@define_intrinsic()
def _gather_tile(emitter: Emitter, block: Any, samples: Any, sample_stride: Any, sample_indices: Any) -> None:
    """Gather TILE_SIZE features of LANE_COUNT samples, in the layout of `gather_block`."""
    builder, features_type = emitter.builder, ir.VectorType(ir.FloatType(), TILE_SIZE)
    vectors = []
    for s in range(LANE_COUNT):
        index = builder.sext(builder.load(emitter.offset_pointer(sample_indices, s)), sample_stride.type)
        vectors.append(emitter.load(emitter.offset_pointer(samples, index, sample_stride), features_type))
    while len(vectors) > 2:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [emitter.shuffle(a, b, range(2 * a.type.count)) for a, b in pairs]
    for d in range(TILE_SIZE):
        feature = emitter.shuffle(vectors[0], vectors[1], range(d, TILE_SIZE * LANE_COUNT, TILE_SIZE))
        emitter.store(feature, emitter.offset_pointer(block, d * BLOCK_SIZE))


@jit_subroutine
def gather_active_vectors(
    block: Pointer,
    samples: Pointer,
    sample_stride: int,
    feature_count: int,
    sample_indices: Pointer,
    active_vectors: ActiveVectors,
) -> None:
    """Gather at least the samples of `active_vectors`. From TILE_SIZE features on, it is faster than `gather_block`."""
    if feature_count < TILE_SIZE:
        gather_block(block, samples, sample_stride, feature_count, sample_indices)
        return
    for s in range(0, len(active_vectors) * LANE_COUNT, LANE_COUNT):
        for start in range(0, feature_count, TILE_SIZE):
            d = min(start, feature_count - TILE_SIZE)  # the last tile overlaps the previous one
            tile = get_pointer(block, d * BLOCK_SIZE + s)
            _gather_tile(tile, get_pointer(samples, d), sample_stride, get_pointer(sample_indices, s))
