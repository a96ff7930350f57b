"""A user's function of the seed as an experiment, and the extraction of a named value from any record."""

import contextlib
import dataclasses
import dis
import inspect
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, TypeGuard

import numpy as np

from ..core.experiment import Description, Experiment, FailedResult, Identity, RunRecord
from ..execution.identity import compute_identity, format_object, get_name

VALUE = "value"


def is_user_experiment(value: object) -> TypeGuard[Callable[[int], Any] | Experiment]:
    """Return whether `value` is a function of the seed or an `Experiment`."""
    return not isinstance(value, type) and (callable(value) or isinstance(value, Experiment))


@dataclass(frozen=True)
class FunctionExperiment:
    """Wraps a function of the seed, or an `Experiment`."""

    function: Callable[[int], Any] | Experiment
    publish: tuple[str, ...] = ()

    def describe(self) -> Description:
        return Description(get_name(self.function), {"function": format_object(self.function, self.publish)})

    @property
    def may_read_seed(self) -> bool:
        """False if the function's code never mentions its first parameter."""
        code = getattr(self.function, "__code__", None) if inspect.isfunction(self.function) else None
        if code is None or not code.co_argcount or "locals" in code.co_names:
            return True
        names = [instruction.argval for instruction in dis.get_instructions(code)]
        return any(code.co_varnames[0] in (name if isinstance(name, tuple) else (name,)) for name in names)

    def identify(self) -> Identity:
        return compute_identity(self.function)

    def run(self, seed: int) -> RunRecord:
        """Call the function. Named results that are neither numbers nor curves are omitted."""
        output = self.function(seed) if callable(self.function) else self.function.run(seed)
        if isinstance(output, FailedResult):
            return RunRecord({VALUE: math.nan}, has_failed=True)
        if isinstance(output, RunRecord):
            values = {str(name): to_float(value) for name, value in output.values.items()}
            return RunRecord(values, {str(name): _to_curve(curve) for name, curve in output.curves.items()})
        if (named_results := _to_mapping(output)) is None:
            return RunRecord({VALUE: to_float(output, "it must return a number, or a dict of numbers and curves")})
        record = RunRecord({})
        for name, result in named_results.items():
            with contextlib.suppress(TypeError):
                if isinstance(result, list | tuple) or getattr(result, "ndim", 0) == 1:
                    record.curves[str(name)] = _to_curve(result)
                else:
                    record.values[str(name)] = to_float(result)
        return record


@dataclass(frozen=True)
class NamedValue:
    """Extracts a number, or a curve's point at step `at` or its last. A record with one result needs no name."""

    name: str | None = None
    at: int | None = None
    higher_is_better: bool | None = field(default=None, init=False)
    pool: int = field(default=1, init=False)

    @property
    def label(self) -> str:
        return self.name or VALUE

    @property
    def settings(self) -> dict[str, str]:
        return {} if self.at is None else {"read at step": str(self.at)}

    def identify(self) -> None:
        return None

    def extract(self, seeds: Sequence[int], records: Sequence[RunRecord]) -> RunRecord:
        """Return the value, with the curve of the same name or else the first curve."""
        [record] = records
        names = list(record.values | record.curves)
        name = self.name or (names[0] if len(names) == 1 else "")
        if is_diverged(record):
            return RunRecord({self.label: math.nan})
        if name not in names:
            problem = f"no number or curve {name!r}" if name else "several results" if names else "no number or curve"
            raise ValueError(f"it returns {problem}: measure= must be one of {names}")
        if name in record.values and self.at is None:
            curve_name = name if name in record.curves else next(iter(record.curves), None)
            return RunRecord(
                {name: record.values[name]},
                {curve_name: record.curves[curve_name]} if curve_name else {},
                record.details,
            )
        if name not in record.curves:
            raise ValueError(f"at= reads a curve, and {name!r} is one number")
        curve = truncate_curve(name, record.curves[name], self.at)
        return RunRecord({name: float(curve[-1])}, {name: curve})

    def restore_run(self, seed: int, record: RunRecord) -> dict[str, float | np.ndarray]:
        return {**record.curves, **record.values}


def is_diverged(record: RunRecord) -> bool:
    """Return whether the run gave NaN or an infinity in place of all its results."""
    return list(record.values) == [VALUE] and not record.curves and not math.isfinite(record.values[VALUE])


def truncate_curve(name: str, curve: np.ndarray, at: int | None) -> np.ndarray:
    """Return `curve` up to step `at`, which counts from the end if it is negative."""
    if at is None:
        return curve
    if not math.isfinite(curve[-1]):  # it may have ended early by diverging, so its intended length is unknown
        return curve if at < 0 else curve[: at + 1]
    if not -len(curve) <= at < len(curve):
        raise ValueError(f"{name!r} has steps 0 to {len(curve) - 1}, so there is no at={at}")
    return curve[: at % len(curve) + 1]


def to_float(value: Any, requirement: str = "it must return one number") -> float:
    """Return a scalar as a float, or raise a TypeError that states `requirement`.

    A float16 is read by its shortest decimal form. The statistics allow for the rounding error of float32.
    """
    is_half = str(getattr(value, "dtype", "")).endswith("float16")
    number = value.item() if getattr(value, "ndim", None) == 0 else value
    if not isinstance(number, Real):
        raise TypeError(f"{requirement}, not {_describe_result(value)}")
    return float(str(np.float16(number))) if is_half and float(np.float16(number)) == number else float(number)


def _describe_result(value: object) -> str:
    """Return `value` for an error message, which is stored: only its type if its repr may hold a string."""
    text = f"{value!r:.80}"
    return text if re.fullmatch(r"None|(array|tensor)?[-+\d\s.,ej()\[\]]*", text) else f"a {type(value).__name__}"


def _to_mapping(output: Any) -> Mapping[Any, Any] | None:
    """Return the items of a dict, a named tuple, a dataclass or a pandas object; otherwise None."""
    if hasattr(output, "_asdict"):
        return output._asdict()
    if dataclasses.is_dataclass(output):
        return {item.name: getattr(output, item.name) for item in dataclasses.fields(output)}
    return dict(output.items()) if hasattr(output, "items") else None


def _to_curve(points: Any) -> np.ndarray:
    points = points.tolist() if hasattr(points, "tolist") else points
    if not points:
        raise TypeError("a curve needs a point")
    return np.array([point if type(point) is float else to_float(point) for point in points])
