"""A Numba type for a vector of SIMD_WIDTH floats in registers, with the operators + - * and a few intrinsics.

A mask is an integer with one bit per lane.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, overload, register_model

from .emitter import INT32, Emitter, define_intrinsic
from .layout import BLOCK_SIZE, LANE_COUNT, TILE_SIZE

SIMD_WIDTH = 2 * LANE_COUNT

_IR_TYPE = ir.VectorType(ir.FloatType(), SIMD_WIDTH)


class _SimdVectorType(types.Type):
    pass


@register_model(_SimdVectorType)
class _SimdVectorModel(models.PrimitiveModel):
    def __init__(self, model_manager: Any, numba_type: Any) -> None:
        super().__init__(model_manager, numba_type, _IR_TYPE)


_SIMD_VECTOR = _SimdVectorType("SimdVector")


@define_intrinsic(_SIMD_VECTOR)
def make_zeros(emitter: Emitter) -> Any:
    return _IR_TYPE(None)


@define_intrinsic(_SIMD_VECTOR)
def load(emitter: Emitter, pointer: Any) -> Any:
    return emitter.load(pointer, _IR_TYPE)


@define_intrinsic()
def store(emitter: Emitter, pointer: Any, vector: Any) -> None:
    emitter.store(vector, pointer)


@define_intrinsic(_SIMD_VECTOR)
def load_broadcast(emitter: Emitter, pointer: Any) -> Any:
    return emitter.load_broadcast(pointer, SIMD_WIDTH)


@define_intrinsic(_SIMD_VECTOR)
def broadcast(emitter: Emitter, scalar: Any) -> Any:
    return emitter.broadcast(scalar, SIMD_WIDTH)


@define_intrinsic(_SIMD_VECTOR)
def fma(emitter: Emitter, left: Any, right: Any, addend: Any) -> Any:
    return emitter.fma(left, right, addend)


@define_intrinsic(_SIMD_VECTOR)
def fabs(emitter: Emitter, vector: Any) -> Any:
    return emitter.call_function(f"llvm.fabs.v{SIMD_WIDTH}f32", _IR_TYPE, [vector])


@define_intrinsic(_SIMD_VECTOR)
def apply_relu(emitter: Emitter, vector: Any) -> Any:
    return emitter.apply_relu(vector)


@define_intrinsic(types.uint32)
def compare_less(emitter: Emitter, left: Any, right: Any) -> Any:
    """Return the mask of the lanes where `left < right`."""
    return emitter.compare("<", left, right)


@define_intrinsic(types.uint32)
def compare_equal(emitter: Emitter, left: Any, right: Any) -> Any:
    """Return the mask of the lanes where `left == right`."""
    return emitter.compare("==", left, right)


def _to_boolean_vector(emitter: Emitter, mask: Any) -> Any:
    truncated = emitter.builder.trunc(mask, ir.IntType(SIMD_WIDTH))
    return emitter.builder.bitcast(truncated, ir.VectorType(ir.IntType(1), SIMD_WIDTH))


@define_intrinsic(_SIMD_VECTOR)
def select(emitter: Emitter, mask: Any, if_true: Any, if_false: Any) -> Any:
    return emitter.builder.select(_to_boolean_vector(emitter, mask), if_true, if_false)


@define_intrinsic(_SIMD_VECTOR)
def apply_mask(emitter: Emitter, mask: Any, vector: Any) -> Any:
    """Return `vector` with zeros outside `mask`. For a constant mask, LLVM omits the computation of those lanes."""
    return emitter.builder.select(_to_boolean_vector(emitter, mask), vector, _IR_TYPE(None))


@define_intrinsic()
def store_masked(emitter: Emitter, mask: Any, pointer: Any, vector: Any) -> None:
    vector_pointer, alignment = emitter.builder.bitcast(pointer, _IR_TYPE.as_pointer()), INT32(4)
    arguments = vector, vector_pointer, alignment, _to_boolean_vector(emitter, mask)
    emitter.call_function(f"llvm.masked.store.v{SIMD_WIDTH}f32.p0", ir.VoidType(), arguments)


@define_intrinsic(types.uint64)
def compute_positive_mask(emitter: Emitter, row: Any) -> Any:
    """Return a mask whose bit s is set if row[s] > 0, for a row of BLOCK_SIZE floats."""
    values = emitter.load(row, ir.VectorType(ir.FloatType(), BLOCK_SIZE))
    return emitter.compare(">", values, values.type(None))


@define_intrinsic()
def add_lane_sums(emitter: Emitter, pointer: Any, *vectors: Any) -> None:
    """Add the sum of the lanes of vectors[i] to pointer[i], for TILE_SIZE vectors."""

    def add_halves(vector: Any) -> Any:
        half = vector.type.count // 2
        low = emitter.shuffle(vector, vector, range(half))
        high = emitter.shuffle(vector, vector, range(half, 2 * half))
        return emitter.builder.fadd(low, high)

    sums = emitter.reduce_vectors([add_halves(vector) for vector in vectors], 1)
    while sums.type.count > TILE_SIZE:
        sums = add_halves(sums)
    emitter.store(emitter.builder.fadd(emitter.load(pointer, sums.type), sums), pointer)


def _overload_operator(python_operator: Any, instruction_name: str) -> None:
    @define_intrinsic(_SIMD_VECTOR)
    def apply_operator(emitter: Emitter, left: Any, right: Any) -> Any:
        return getattr(emitter.builder, instruction_name)(left, right)

    overload(python_operator)(lambda a, b: (lambda a, b: apply_operator(a, b)) if a == b == _SIMD_VECTOR else None)


_overload_operator(operator.add, "fadd")
_overload_operator(operator.sub, "fsub")
_overload_operator(operator.mul, "fmul")
