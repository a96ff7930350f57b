"""The limits on a run's steps and traversals."""

import math
from dataclasses import dataclass

from .. import validation
from .algorithms.budget_counter import COUNTINGS, Counting


@dataclass(frozen=True, kw_only=True)
class Budget:
    """A limit on `steps`, on `traversals`, or on both. A run ends at the first limit and never exceeds either.

    A step is a generation, an epoch, or one ask and tell. A traversal is one sample passing through one
    network, or one call of a function.

    Args:
        steps: The maximum number of steps.
        traversals: The maximum number of traversals.
        counting: Whether a backward pass counts once for each "sample", or once for each "batch".
        keep: The steps at which the run also stores its population, for `Run.at`.

    Raises:
        ValueError: If neither limit is given, or a number is out of range.
    """

    steps: int | None = None
    traversals: int | None = None
    counting: Counting = "sample"
    keep: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if self.steps is None and self.traversals is None:
            raise ValueError("Budget needs steps= or traversals=, but both are None")
        for name in ("steps", "traversals"):
            value = getattr(self, name)
            if isinstance(value, float) and value.is_integer():  # such as 5e8
                value = int(value)
                object.__setattr__(self, name, value)
            if value is not None:
                validation.require_integer(name, value)
        validation.require_choice("counting", self.counting, COUNTINGS)
        validation.require_instance("keep", self.keep, (tuple, list), "(100, 200)")
        for step in self.keep:
            validation.require_integer("each step in keep", step, 0, self.steps or math.inf)
        object.__setattr__(self, "keep", tuple(sorted(self.keep)))
