"""A vector of floats whose operators emit LLVM instructions, so that formulas can be written as Python expressions."""

from typing import Any

from llvmlite import ir

from ..codegen.emitter import INT32, Emitter

_SIGN_BIT = -(2**31)


class SymbolicVector:
    """Wraps the IR vector `value`. An operand may be a vector or a number. A comparison with NaN is false."""

    def __init__(self, emitter: Emitter, value: Any) -> None:
        self.value = value
        self._emitter = emitter
        self._builder = emitter.builder
        self._integer_type = ir.VectorType(INT32, value.type.count)

    def __add__(self, other: Any) -> "SymbolicVector":
        return self._apply(self._builder.fadd, self, other)

    def __sub__(self, other: Any) -> "SymbolicVector":
        return self._apply(self._builder.fsub, self, other)

    def __rsub__(self, other: Any) -> "SymbolicVector":
        return self._apply(self._builder.fsub, other, self)

    def __mul__(self, other: Any) -> "SymbolicVector":
        return self._apply(self._builder.fmul, self, other)

    def __truediv__(self, other: Any) -> "SymbolicVector":
        return self._apply(self._builder.fdiv, self, other)

    def __rtruediv__(self, other: Any) -> "SymbolicVector":
        return self._apply(self._builder.fdiv, other, self)

    def __neg__(self) -> "SymbolicVector":
        return self._apply(self._builder.fneg, self)

    def __abs__(self) -> "SymbolicVector":
        return self._from_bits(self._mask_bits(~_SIGN_BIT))

    def make_constant(self, number: float) -> "SymbolicVector":
        """Return a vector of the same width with `number` in every lane."""
        return SymbolicVector(self._emitter, self.value.type([float(number)] * self.value.type.count))

    def fma(self, factor: Any, addend: Any) -> "SymbolicVector":
        """Return self * factor + addend, rounded once."""
        return self._apply(self._emitter.fma, self, factor, addend)

    def select_if_less(self, threshold: Any, if_true: Any, if_false: Any) -> "SymbolicVector":
        """Return `if_true` in the lanes where self < threshold, and `if_false` in the others."""

        def select(left: Any, right: Any, *options: Any) -> Any:
            return self._builder.select(self._builder.fcmp_ordered("<", left, right), *options)

        return self._apply(select, self, threshold, if_true, if_false)

    def select_if_greater(self, threshold: float, if_true: Any, if_false: Any) -> "SymbolicVector":
        """Return `if_true` in the lanes where self > threshold, and `if_false` in the others."""
        return self.make_constant(threshold).select_if_less(self, if_true, if_false)

    def clamp_min(self, minimum: float) -> "SymbolicVector":
        return self.select_if_less(minimum, minimum, self)

    def copy_sign(self, other: "SymbolicVector") -> "SymbolicVector":
        """Return the magnitude of self with the sign of `other`."""
        return self._from_bits(self._builder.or_(self._mask_bits(~_SIGN_BIT), other._mask_bits(_SIGN_BIT)))

    def shift_into_exponent(self) -> "SymbolicVector":
        """Return the floats whose exponent field holds the lowest bits of self."""
        return self._from_bits(self._builder.shl(self._mask_bits(-1), self._broadcast_integer(23)))

    def _apply(self, operation: Any, *operands: Any) -> "SymbolicVector":
        vectors = [
            operand if isinstance(operand, SymbolicVector) else self.make_constant(operand) for operand in operands
        ]
        return SymbolicVector(self._emitter, operation(*(vector.value for vector in vectors)))

    def _broadcast_integer(self, integer: int) -> Any:
        return self._integer_type([integer] * self._integer_type.count)

    def _mask_bits(self, mask: int) -> Any:
        return self._builder.and_(self._builder.bitcast(self.value, self._integer_type), self._broadcast_integer(mask))

    def _from_bits(self, bits: Any) -> "SymbolicVector":
        return SymbolicVector(self._emitter, self._builder.bitcast(bits, self.value.type))
