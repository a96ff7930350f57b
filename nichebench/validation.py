"""Argument validation. Each error names the parameter, the expected value and the actual one."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


def require_integer(name: str, value: Any, minimum: int = 1, maximum: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not minimum <= int(value) <= maximum:
        bounds = f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum}"
        raise ValueError(f"{name} must be an integer {bounds}, not {value!r}")


def require_positive(name: str, value: Any) -> None:
    if not (_is_finite(value) and value > 0):
        raise ValueError(f"{name} must be a finite number above 0, not {value!r}")


def require_range(name: str, value: Any, minimum: float, maximum: float) -> None:
    if not (_is_finite(value) and minimum <= value <= maximum):
        raise ValueError(f"{name} must be a finite number from {minimum} to {maximum}, not {value!r}")


def require_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def require_instance(name: str, value: Any, kind: type | tuple[type, ...], example: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be something like {example}, not {value!r}")


def parse_direction(higher_is_better: Any) -> bool | None:
    require_choice("higher_is_better", higher_is_better, (True, False, None))
    return None if higher_is_better is None else bool(higher_is_better)


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def require_gate_margin(margin: float | None) -> None:
    if margin is not None:
        require_range("margin, a fraction such as 0.01,", margin, 0, 1)
