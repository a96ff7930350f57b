"""Measures that are computed from a run's results: a user's function, the area under a curve, a time to a threshold."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from .. import validation
from ..core.experiment import RunRecord
from ..execution.identity import format_object, get_name
from .function import VALUE, is_diverged, to_float, truncate_curve


@dataclass(frozen=True)
class CurveMeasure(ABC):
    """A provided measure of the curve `name`, or of the only curve."""

    name: str | None = None

    def __post_init__(self) -> None:
        validation.require_instance("name", self.name, (str, type(None)), '"accuracy"')

    @property
    @abstractmethod
    def label(self) -> str: ...

    @abstractmethod
    def compute_value(self, curve: np.ndarray) -> float:
        """Return the value of a curve whose last point is finite."""

    def get_direction(self, curve_direction: bool | None = None) -> bool | None:
        """Return whether a higher value is better, given whether a higher point of the curve is."""
        return curve_direction


@dataclass(frozen=True)
class AreaUnderCurve(CurveMeasure):
    """The trapezoidal area under a curve, divided by its number of steps, so that a longer run gains nothing.

    Args:
        name: The curve. The default is a function's only curve, or an algorithm's learning curve.
        higher_is_better: The curve's direction. An algorithm's learning curve has that of its task.
    """

    _: KW_ONLY
    higher_is_better: bool | None = None

    @property
    def label(self) -> str:
        return f"area under {self.name or 'the curve'}"

    def compute_value(self, curve: np.ndarray) -> float:
        return float(np.mean(curve[:-1] / 2 + curve[1:] / 2) if len(curve) > 1 else curve[0])

    def get_direction(self, curve_direction: bool | None = None) -> bool | None:
        return curve_direction if self.higher_is_better is None else self.higher_is_better


@dataclass(frozen=True)
class TimeToThreshold(CurveMeasure):
    """The first step, from 0, at which a curve reaches a threshold. Lower is better, and never is the worst value.

    Args:
        name: The curve. The default is a function's only curve, or an algorithm's learning curve.
        above: The threshold that the curve must reach or exceed.
        below: Instead, the threshold that it must reach or fall below.

    Raises:
        ValueError: Unless exactly one of `above` and `below` is a finite number.
    """

    _: KW_ONLY
    above: float | None = None
    below: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.above is None) == (self.below is None):
            raise ValueError(f"give exactly one of above and below, not above={self.above} and below={self.below}")
        validation.require_range("the threshold", self.below if self.above is None else self.above, -math.inf, math.inf)

    @property
    def label(self) -> str:
        condition = f"<= {self.below}" if self.above is None else f">= {self.above}"
        return f"steps to {self.name or VALUE} {condition}"

    def compute_value(self, curve: np.ndarray) -> float:
        is_reached = np.isfinite(curve)
        if self.above is not None:
            is_reached &= curve >= self.above
        if self.below is not None:
            is_reached &= curve <= self.below
        return float(is_reached.argmax()) if is_reached.any() else math.inf

    def get_direction(self, curve_direction: bool | None = None) -> bool:
        return False


class _Results(Mapping[str, Any]):
    """A run's numbers, and copies of its curves up to step `at`. It records the curves that are read."""

    def __init__(self, record: RunRecord, at: int | None) -> None:
        self._record, self._at = record, at
        self.read_curves: dict[str, np.ndarray] = {}

    def __getitem__(self, name: str) -> Any:
        if name in self._record.values:
            return self._record.values[name]
        if name not in self._record.curves:
            raise KeyError(f"the results are {list(self)}, not {name!r}")
        return self.read_curve(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._record.values | self._record.curves)

    def __len__(self) -> int:
        return len(self._record.values | self._record.curves)

    def read_curve(self, name: str | None) -> np.ndarray:
        name = find_curve_name(name, list(self._record.curves))
        self.read_curves[name] = truncate_curve(name, self._record.curves[name], self._at)
        return self.read_curves[name].copy()  # other arms share the record

    @property
    def has_diverged_curve(self) -> bool:
        return not all(math.isfinite(curve[-1]) for curve in self.read_curves.values())


@dataclass(frozen=True)
class DerivedValue:
    """Applies a measure to a run's results. The value is NaN if a curve that it reads ends in NaN or an infinity."""

    measure: Callable[[Any], float] | CurveMeasure
    at: int | None = None
    publish: tuple[str, ...] = ()
    pool: int = field(default=1, init=False)

    @property
    def label(self) -> str:
        if isinstance(self.measure, CurveMeasure):
            return self.measure.label
        return get_name(self.measure).replace("<lambda>", VALUE)

    @property
    def higher_is_better(self) -> bool | None:
        return self.measure.get_direction() if isinstance(self.measure, CurveMeasure) else None

    @property
    def settings(self) -> dict[str, str]:
        step = {} if self.at is None else {"read at step": str(self.at)}
        return {"measure": format_object(self.measure, self.publish)} | step

    def identify(self) -> None:
        return None

    def extract(self, seeds: Sequence[int], records: Sequence[RunRecord]) -> RunRecord:
        """Return the value, with the first curve that the measure read."""
        [record] = records
        results = _Results(record, self.at)
        try:
            value = math.nan if is_diverged(record) else self._compute_value(results)
        except Exception:
            if not results.has_diverged_curve:  # such a curve may be shorter than the measure expects
                raise
            value = math.nan
        curves = dict(list(results.read_curves.items())[:1])
        return RunRecord({self.label: math.nan if results.has_diverged_curve else value}, curves)

    def restore_run(self, seed: int, record: RunRecord) -> dict[str, float | np.ndarray]:
        return {**record.curves, **record.values}

    def _compute_value(self, results: _Results) -> float:
        if isinstance(self.measure, CurveMeasure):
            return self.measure.compute_value(results.read_curve(self.measure.name))
        return to_float(self.measure(results), "its measure must return one number")


def find_curve_name(name: str | None, curve_names: Sequence[str]) -> str:
    """Return `name`, or else the only one of `curve_names`. Raise a ValueError if there is no such curve."""
    name = curve_names[0] if name is None and len(curve_names) == 1 else name
    if name is None or name not in curve_names:
        raise ValueError(f"the measure must name one of the curves {curve_names}, not {name!r}")
    return name
