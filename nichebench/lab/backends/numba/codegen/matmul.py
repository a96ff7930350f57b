"""Matrix products in register tiles, emitted as LLVM vector code.

The tile shape depends on the CPU, but each result is one fixed chain of fused multiply-adds, so the shape
never changes a bit.
"""

from typing import Any, Literal

from numba.core import cgutils

from .compiler import HAS_AVX512
from .emitter import INT64, ZERO_VECTOR, Emitter, define_intrinsic
from .layout import LANE_COUNT, VECTORS_PER_BLOCK


def _get_tile_shapes(vector_count: int) -> list[tuple[int, int]]:
    """Return the (rows, vectors) of tiles that fit the registers. The smaller tiles cover the remaining rows.

    AVX-512 has 32 registers of 16 lanes; otherwise 16 registers of 8 lanes are assumed.
    """
    if not HAS_AVX512:
        return [(5, 1), (2, min(2, vector_count)), (1, vector_count)]
    heights = (5, 2, 1) if vector_count == VECTORS_PER_BLOCK else (8, 4, 2, 1)
    return [(height, vector_count) for height in heights]


def make_matmul(
    *,
    add_bias: bool = False,
    epilogue: Literal["relu", "mask", "scale"] | None = None,
    gather_a_columns: bool = False,
    gather_b_rows: bool = False,
    is_sparse: bool = False,
) -> Any:
    """Return an intrinsic for C[row_count, BLOCK_SIZE] = epilogue(bias + A[row_count, depth] @ B[depth, BLOCK_SIZE]).

    Its arguments are (c, c_stride, a, a_stride, a_column_stride, b, b_stride, row_count, depth, e, e_stride), where
    E is the operand of the bias or the epilogue. Unless `is_sparse`, an `ActiveVectors` may follow, and then only
    those vectors' columns are computed.

    Args:
        add_bias: Whether each row of C starts from one value of E, instead of 0.
        epilogue: "mask" writes 0 where E, laid out as C, is not positive; "scale" multiplies by such an E.
        gather_a_columns: Whether `a_column_stride` is instead a pointer to the offset of each column of A.
        gather_b_rows: Whether `b_stride` is instead a pointer to the offset of each row of B.
        is_sparse: Whether a last argument points to the `depth` indices of the columns of A and rows of B to use.
    """

    @define_intrinsic()
    def emit_matmul(emitter: Emitter, *arguments: Any) -> None:
        c, c_stride, a, a_stride, a_column_stride, b, b_stride, row_count, depth, e, e_stride, *optional = arguments
        builder, offset_pointer = emitter.builder, emitter.offset_pointer
        vector_count = optional[0].type.count if optional and not is_sparse else VECTORS_PER_BLOCK

        def compute_offset(index: Any, stride: Any, is_gathered: bool) -> Any:
            return builder.load(offset_pointer(stride, index)) if is_gathered else builder.mul(index, stride)

        def emit_tile(row: Any, column: Any, height: int, width: int) -> None:
            def get_vector_pointer(matrix: Any, stride: Any, r: int, v: int) -> Any:
                row_pointer = offset_pointer(matrix, builder.add(row, INT64(r)), stride)
                return offset_pointer(offset_pointer(row_pointer, column), v * LANE_COUNT)

            accumulators: dict[tuple[int, int], Any] = {}
            for r in range(height):
                initial = ZERO_VECTOR
                if add_bias:
                    initial = emitter.load_broadcast(offset_pointer(e, builder.add(row, INT64(r)), e_stride))
                accumulators |= {(r, v): cgutils.alloca_once_value(builder, initial) for v in range(width)}

            a_tile, b_tile = offset_pointer(a, row, a_stride), offset_pointer(b, column)
            with cgutils.for_range(builder, depth) as loop:
                k = builder.load(offset_pointer(optional[0], loop.index)) if is_sparse else loop.index
                a_offset = compute_offset(k, a_column_stride, gather_a_columns)
                b_offset = compute_offset(k, b_stride, gather_b_rows)
                a_column, b_row = offset_pointer(a_tile, a_offset), offset_pointer(b_tile, b_offset)
                b_vectors = [emitter.load(offset_pointer(b_row, v * LANE_COUNT)) for v in range(width)]
                for r in range(height):
                    a_vector = emitter.load_broadcast(offset_pointer(a_column, r, a_stride))
                    for v in range(width):
                        emitter.accumulate(accumulators[r, v], a_vector, b_vectors[v])

            for (r, v), accumulator in accumulators.items():
                result = builder.load(accumulator)
                if epilogue == "relu":
                    result = emitter.apply_relu(result)
                elif epilogue == "mask":
                    e_vector = emitter.load(get_vector_pointer(e, e_stride, r, v))
                    result = builder.select(builder.fcmp_ordered(">", e_vector, ZERO_VECTOR), result, ZERO_VECTOR)
                elif epilogue == "scale":
                    result = builder.fmul(result, emitter.load(get_vector_pointer(e, e_stride, r, v)))
                emitter.store(result, get_vector_pointer(c, c_stride, r, v))

        first_row = INT64(0)
        for height, width in _get_tile_shapes(vector_count):
            tile_count = builder.udiv(builder.sub(row_count, first_row), INT64(height))
            with (
                cgutils.for_range(builder, tile_count) as row_loop,
                cgutils.for_range(builder, INT64(vector_count // width)) as column_loop,
            ):
                row = builder.add(first_row, builder.mul(row_loop.index, INT64(height)))
                emit_tile(row, builder.mul(column_loop.index, INT64(width * LANE_COUNT)), height, width)
            first_row = builder.add(first_row, builder.mul(tile_count, INT64(height)))

    return emit_matmul


matmul = make_matmul()
matmul_bias = make_matmul(add_bias=True)
matmul_bias_relu = make_matmul(add_bias=True, epilogue="relu")
