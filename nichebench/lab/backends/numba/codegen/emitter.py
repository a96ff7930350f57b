"""Emits LLVM vector instructions, and wraps functions that emit them as Numba intrinsics."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .layout import LANE_COUNT

INT32, INT64 = ir.IntType(32), ir.IntType(64)
_VECTOR_TYPE = ir.VectorType(ir.FloatType(), LANE_COUNT)
ZERO_VECTOR = ir.Constant(_VECTOR_TYPE, [0.0] * LANE_COUNT)


class Emitter:
    """Vector instructions on top of an llvmlite `IRBuilder`. Vectors have LANE_COUNT floats by default."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def offset_pointer(self, pointer: Any, count: Any, stride: Any = 1) -> Any:
        """Return `pointer` advanced by `count * stride` elements. Each may be an integer or an IR value."""
        count, stride = (INT64(n) if isinstance(n, int) else n for n in (count, stride))
        return self.builder.gep(pointer, [self.builder.mul(count, stride)])

    def load(self, pointer: Any, vector_type: Any = _VECTOR_TYPE) -> Any:
        return self.builder.load(self.builder.bitcast(pointer, vector_type.as_pointer()), align=4)

    def store(self, vector: Any, pointer: Any) -> None:
        self.builder.store(vector, self.builder.bitcast(pointer, vector.type.as_pointer()), align=4)

    def shuffle(self, first: Any, second: Any, lanes: Sequence[int]) -> Any:
        """Return the given `lanes` of the concatenation of `first` and `second`."""
        return self.builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INT32, len(lanes)), [*lanes]))

    def load_broadcast(self, pointer: Any, lane_count: int = LANE_COUNT) -> Any:
        return self.broadcast(self.builder.load(pointer), lane_count)

    def broadcast(self, scalar: Any, lane_count: int) -> Any:
        vector = self.builder.insert_element(ZERO_VECTOR, scalar, INT32(0))
        return self.shuffle(vector, vector, [0] * lane_count)

    def call_function(self, name: str, return_type: Any, arguments: Sequence[Any]) -> Any:
        """Declare the LLVM function `name` in the current module, and call it."""
        function_type = ir.FunctionType(return_type, [argument.type for argument in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, function_type, name), arguments)

    def fma(self, left: Any, right: Any, addend: Any) -> Any:
        return self.call_function(f"llvm.fma.v{left.type.count}f32", left.type, [left, right, addend])

    def apply_relu(self, vector: Any) -> Any:
        """Return max(vector, 0). NaN propagates, as in torch."""
        zero = vector.type(None)
        return self.builder.select(self.builder.fcmp_ordered(">", zero, vector), zero, vector)

    def compare(self, operator: str, left: Any, right: Any) -> Any:
        """Return an integer with one bit per lane, set where the comparison holds. It is false for NaN."""
        return self.builder.bitcast(self.builder.fcmp_ordered(operator, left, right), ir.IntType(left.type.count))

    def accumulate(self, accumulator: Any, left: Any, right: Any) -> None:
        """Add `left * right` to the vector that `accumulator` points to."""
        self.builder.store(self.fma(left, right, self.builder.load(accumulator)), accumulator)

    def reduce_vectors(self, vectors: list[Any], distance: int) -> Any:
        """Merge `vectors` pairwise into one, adding lanes that are `distance` apart, which doubles at each level."""
        while len(vectors) > 1:
            vectors = [self._reduce_pair(a, b, distance) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
            distance *= 2
        return vectors[0]

    def _reduce_pair(self, first: Any, second: Any, distance: int) -> Any:
        """Add the lanes that are `distance` apart. The low lane gets the sum of `first`, the high that of `second`."""
        lanes = range(LANE_COUNT)
        same_lanes = [lane + LANE_COUNT if lane & distance else lane for lane in lanes]
        partner_lanes = [(lane ^ distance) + LANE_COUNT if lane & distance else lane ^ distance for lane in lanes]
        return self.builder.fadd(self.shuffle(first, second, same_lanes), self.shuffle(first, second, partner_lanes))


def define_intrinsic(return_type: Any = types.boolean) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that turns `emit(emitter, *arguments)` into an intrinsic that takes `arguments`.

    If `emit` returns None, the intrinsic returns False.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        @intrinsic
        def resolve_signature(_: Any, *argument_types: Any) -> Any:
            def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
                return emit(Emitter(builder), *cgutils.unpack_tuple(builder, arguments[0])) or cgutils.false_bit

            nonliteral_types = [types.unliteral(argument_type) for argument_type in argument_types]
            return return_type(types.StarArgTuple.from_types(nonliteral_types)), generate_code

        return resolve_signature

    return decorate
