"""Lower and upper bounds on each variable."""

from typing import Any

import numpy as np

Limits = tuple[Any, Any]  # (low, high): each is one number for all variables, or one number per variable


class Bounds:
    """Validated limits for `size` variables. `name` is the argument that error messages refer to.

    Attributes:
        low: The lower bounds (size,).
        high: The upper bounds (size,).
        widths: `high - low`.
    """

    def __init__(self, name: str, limits: Limits, size: int) -> None:
        requirement = f"{name} must be (low, high), each one finite number or a list of {size}"
        try:
            self.low, self.high = (np.broadcast_to(np.asarray(limit, float), size).copy() for limit in limits)
        except (TypeError, ValueError):
            raise ValueError(f"{requirement}, got {limits!r:.200}") from None
        self.widths = self.high - self.low
        if not np.isfinite(self.widths).all() or any(isinstance(limit, str) for limit in limits):
            raise ValueError(f"{requirement}, got {limits!r:.200}")
        if (self.widths < 0).any():
            index = self.widths.argmin()
            raise ValueError(
                f"{requirement}, but variable {index}'s low is above its high: {self.low[index]} > {self.high[index]}"
            )
        if not isinstance(limits, tuple) and np.ndim(limits[0]) and _is_ambiguous(self.low, self.high):
            raise ValueError(
                f"{name}={limits!r} could be (lows, highs), or a (low, high) for each of the two variables. "
                "Write it as the tuple ([low₀, low₁], [high₀, high₁])."
            )

    @property
    def limits(self) -> Limits:
        """(low, high), each a float if all variables share it, and otherwise a tuple of floats."""
        low, high = (tuple(limit.tolist()) if np.ptp(limit) else float(limit[0]) for limit in (self.low, self.high))
        return low, high

    def reflect_into_bounds(self, points: np.ndarray) -> np.ndarray:
        """Return `points` with out-of-bounds coordinates reflected inside, and the others bit for bit unchanged.

        Unlike clipping, reflection creates no plateau outside the bounds.
        """
        is_inside = (points >= self.low) & (points <= self.high)
        if is_inside.all():
            return points
        return np.where(is_inside, points, self.from_unit_cube(reflect_into_unit_cube(self.to_unit_cube(points))))

    def to_unit_cube(self, points: np.ndarray) -> np.ndarray:
        """Map each variable linearly from [low, high] to [0, 1]."""
        return (points - self.low) / self.widths

    def from_unit_cube(self, unit_points: np.ndarray) -> np.ndarray:
        """Map each variable linearly from [0, 1] to [low, high]."""
        return np.minimum(self.low + unit_points * self.widths, self.high)


def reflect_into_unit_cube(unit_points: np.ndarray) -> np.ndarray:
    """Reflect each coordinate at 0 and 1 until it lies in [0, 1]."""
    remainders = np.abs(unit_points) % 2
    return np.minimum(remainders, 2 - remainders)


def _is_ambiguous(low: np.ndarray, high: np.ndarray) -> bool:
    """Return whether the limits are also valid, but different bounds in SciPy's format: one pair per variable.

    The two formats have the same shape only for two variables.
    """
    return len(low) == 2 and low[0] < low[1] and high[0] < high[1] and low[1] != high[0]
