"""`a - b`: the side whose value, for each seed, is the difference of two sides' values."""

from dataclasses import dataclass
from typing import Any


class Subtractable:
    """Gives a side the `-` operator."""

    __array_ufunc__ = None  # makes `array - side` call `__rsub__` once, instead of once for each element

    def __sub__(self, other: Any) -> "Difference":
        return Difference(self, other)

    def __rsub__(self, other: Any) -> "Difference":
        return Difference(other, self)


@dataclass(frozen=True, eq=False)
class Difference(Subtractable):
    """`minuend - subtrahend`, seed by seed. `parse_side` validates the operands, and sets `operand_names`."""

    minuend: Any
    subtrahend: Any
    operand_names: tuple[str, str] = ("", "")

    @property
    def name(self) -> str:
        first, second = self.operand_names
        return f"{first} - ({second})" if isinstance(self.subtrahend, Difference) else f"{first} - {second}"
