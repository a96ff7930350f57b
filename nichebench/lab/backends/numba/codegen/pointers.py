"""Pointer arithmetic for compiled code, without bounds checks or reference counting."""

from typing import Any

from numba import types
from numba.extending import intrinsic

Pointer = Any


@intrinsic
def get_pointer(_: Any, memory: Any, offset: Any) -> Any:
    """Return a pointer `offset` elements into an array or past a pointer. It does not keep the array alive."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        base = arguments[0]
        if isinstance(memory, types.Array):
            base = context.make_array(memory)(context, builder, base).data
        return builder.gep(base, [arguments[1]])

    return types.CPointer(memory.dtype)(memory, types.int64), emit
