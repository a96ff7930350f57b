"""Softmax over the units of one block of samples, and its backward pass."""

from ..codegen.compiler import jit_subroutine
from ..codegen.elementary import exp
from ..codegen.layout import BLOCK_SIZE
from ..codegen.pointers import Pointer, get_pointer


@jit_subroutine
def apply_softmax(rows: Pointer, unit_count: int, scratch: Pointer) -> None:
    """Apply softmax in place. Leave two rows in `scratch`: each sample's maximum, and its sum of exponentials."""
    for s in range(BLOCK_SIZE):
        scratch[s], scratch[BLOCK_SIZE + s] = rows[s], 0
    for j in range(unit_count):
        for s in range(BLOCK_SIZE):
            scratch[s] = max(scratch[s], rows[j * BLOCK_SIZE + s])
    for j in range(unit_count):
        row = get_pointer(rows, j * BLOCK_SIZE)
        for s in range(BLOCK_SIZE):
            row[s] = exp(row[s] - scratch[s])
            scratch[BLOCK_SIZE + s] += row[s]
    for j in range(unit_count):
        row = get_pointer(rows, j * BLOCK_SIZE)
        for s in range(BLOCK_SIZE):
            row[s] /= scratch[BLOCK_SIZE + s]


@jit_subroutine
def backpropagate_softmax(deltas: Pointer, outputs: Pointer, unit_count: int, scratch: Pointer) -> None:
    """Convert the `deltas` of a softmax's `outputs`, in place, to the deltas of its inputs."""
    for s in range(BLOCK_SIZE):
        scratch[s] = 0
    for j in range(unit_count):
        for s in range(BLOCK_SIZE):
            scratch[s] += deltas[j * BLOCK_SIZE + s] * outputs[j * BLOCK_SIZE + s]
    for j in range(unit_count):
        for s in range(BLOCK_SIZE):
            deltas[j * BLOCK_SIZE + s] = (deltas[j * BLOCK_SIZE + s] - scratch[s]) * outputs[j * BLOCK_SIZE + s]
