"""Which end of a metric is the best."""

from enum import Enum


class Direction(Enum):
    """An implied direction is that of a claim such as `lower`. It ranks diverged runs, and the gate ignores it."""

    UNKNOWN = None, False
    MINIMIZE = False, True
    MAXIMIZE = True, True
    IMPLIED_MINIMIZE = False, False
    IMPLIED_MAXIMIZE = True, False

    def __init__(self, higher_is_better: bool | None, is_declared: bool) -> None:
        self.higher_is_better, self.is_declared = higher_is_better, is_declared

    @classmethod
    def from_flag(cls, higher_is_better: bool | None, is_declared: bool = True) -> "Direction":
        """Return the direction for a `higher_is_better` argument."""
        if higher_is_better is None:
            return cls.UNKNOWN
        if is_declared:
            return cls.MAXIMIZE if higher_is_better else cls.MINIMIZE
        return cls.IMPLIED_MAXIMIZE if higher_is_better else cls.IMPLIED_MINIMIZE
