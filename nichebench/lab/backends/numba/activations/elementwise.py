"""Compiles an elementwise activation when a network first uses it. Kernels call it through a function pointer."""

import functools
import threading
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils

from ..codegen.compiler import HAS_AVX512
from ..codegen.emitter import Emitter, define_intrinsic
from ..codegen.layout import BLOCK_SIZE, LANE_COUNT, VECTORS_PER_BLOCK
from .formulas import parse_activation
from .symbolic_vector import SymbolicVector

# Several registers per iteration hide the latency of a formula's long dependency chain.
_FLOATS_PER_ITERATION = BLOCK_SIZE if HAS_AVX512 else LANE_COUNT
_COMPILE_LOCK = threading.Lock()


def get_activation_address(name: str) -> int:
    """Return the `address` argument of `apply_activation`, which is valid only in this process."""
    with _COMPILE_LOCK:
        return _compile_activation(name).address


@define_intrinsic()
def apply_activation(
    emitter: Emitter, address: Any, values: Any, row_count: Any, derivative_offset: Any, vector_count: Any
) -> None:
    """Apply an activation in place to the first `vector_count` vectors of `row_count` rows of BLOCK_SIZE floats.

    Each derivative is stored `derivative_offset` floats past its value. An offset of 0 stores none, and is allowed
    only if `vector_count` is VECTORS_PER_BLOCK.
    """
    arguments = values, row_count, derivative_offset, vector_count
    function_type = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    emitter.builder.call(emitter.builder.inttoptr(address, function_type.as_pointer()), arguments)


@functools.cache
def _compile_activation(name: str) -> Any:
    activation = parse_activation(name)

    @define_intrinsic()
    def emit_loops(emitter: Emitter, values: Any, row_count: Any, derivative_offset: Any, vector_count: Any) -> None:
        builder, offset_pointer = emitter.builder, emitter.offset_pointer

        def emit_formula(pointer: Any, width: int, store_derivative: bool) -> None:
            assert activation.formula
            inputs = SymbolicVector(emitter, emitter.load(pointer, ir.VectorType(ir.FloatType(), width)))
            outputs, derivatives = activation.formula(inputs, **activation.parameters)
            emitter.store(outputs.value, pointer)
            if store_derivative:
                emitter.store(derivatives.value, offset_pointer(pointer, derivative_offset))

        iteration_count = builder.mul(row_count, row_count.type(BLOCK_SIZE // _FLOATS_PER_ITERATION))
        is_partial_block = builder.icmp_signed("<", vector_count, vector_count.type(VECTORS_PER_BLOCK))
        with builder.if_else(is_partial_block) as (partial_block, full_block):
            with (
                partial_block,
                cgutils.for_range(builder, vector_count) as vector,
                cgutils.for_range(builder, row_count) as row,
            ):
                pointer = offset_pointer(offset_pointer(values, row.index, BLOCK_SIZE), vector.index, LANE_COUNT)
                emit_formula(pointer, LANE_COUNT, store_derivative=True)
            with full_block, builder.if_else(cgutils.is_not_null(builder, derivative_offset)) as branches:
                for branch, store_derivative in zip(branches, (True, False), strict=True):
                    with branch, cgutils.for_range(builder, iteration_count) as loop:
                        pointer = offset_pointer(values, loop.index, _FLOATS_PER_ITERATION)
                        emit_formula(pointer, _FLOATS_PER_ITERATION, store_derivative)

    def apply_formula(values: Any, row_count: int, derivative_offset: int, vector_count: int) -> None:
        emit_loops(values, row_count, derivative_offset, vector_count)

    return numba.cfunc(types.void(types.CPointer(types.float32), types.int64, types.int64, types.int64))(apply_formula)
