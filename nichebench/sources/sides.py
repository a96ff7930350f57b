"""The sides of a claim: what a user may pass, and how each kind gives a sample."""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from .. import validation
from ..core.arm import BaseArm
from ..core.difference import Difference, Subtractable
from ..core.direction import Direction
from ..core.sample import (
    AnySample,
    Constant,
    DifferenceSample,
    MultiTaskSample,
    Sample,
    Value,
    fill_diverged,
    to_values,
)
from ..execution.sampler import Sampler
from .function import FunctionExperiment, NamedValue, is_user_experiment, to_float
from .sequence import parse_sequence

DIFFERENCE_DIGITS = 13  # of the larger operand; subtraction amplifies the rounding error in any further digit


@dataclass(frozen=True, eq=False)
class Highest(Subtractable):
    """A side whose value, for each seed, is the highest of several arms' values.

    Args:
        arms: A list of `nb.Arm`.
        name: The side's name in messages and reports.

    Raises:
        TypeError: If `arms` is empty, or holds anything but arms.
    """

    arms: Sequence[BaseArm]
    name: str

    def __post_init__(self) -> None:
        validation.require_instance("name", self.name, str, '"the worst of them"')
        if not self.arms or not all(isinstance(arm, BaseArm) for arm in self.arms):
            raise TypeError(f"arms must be a list of nb.Arm, not {self.arms!r}")


@dataclass(frozen=True, eq=False)
class Across(Subtractable):
    """A side over several tasks. The verdict ranks runs within each task, so no task's scale dominates.

    Args:
        sides: For each task's name, an `nb.Arm`, a function of the seed, or a sequence of values.
        name: The side's name. The default is the one that its arms share.

    Raises:
        TypeError: If `sides` is not a dict with at least one task, or holds another `Across`.
    """

    sides: Mapping[Any, Any]
    name: str | None = None

    def __post_init__(self) -> None:
        if (
            not isinstance(self.sides, Mapping)
            or not self.sides
            or any(isinstance(side, Across) for side in self.sides.values())
        ):
            raise TypeError(f'sides must be something like {{"F1": arm, "F3": arm}}, not {self.sides!r:.80}')
        validation.require_instance("name", self.name or "", str, '"my method"')
        sides_by_name = {str(task): side for task, side in self.sides.items()}
        if len(sides_by_name) < len(self.sides):
            raise TypeError("two tasks have the same name")
        object.__setattr__(self, "sides", sides_by_name)


SingleTaskSide = BaseArm | Highest | Sample | Difference
Side = SingleTaskSide | Across | Constant


def parse_side(value: Any, parameter: str, allow_constant: bool = False) -> Side:
    """Return `value` as a side. `parameter` names it in errors, and names a side that has no name of its own."""
    if isinstance(value, Difference):
        return _parse_difference(value, parameter)
    if isinstance(value, MultiTaskSample):
        value = Across({part.task: part for part in value.parts}, value.name)
    if isinstance(value, Across):
        sides = {task: parse_side(side, f"{parameter} on {task}") for task, side in value.sides.items()}
        if len({isinstance(side, Difference) for side in sides.values()}) > 1:
            raise TypeError(f"{parameter} must be a difference on every task, or on none")
        named_sides = (sides[task] if isinstance(side, Difference) else side for task, side in value.sides.items())
        return Across(sides, value.name or _find_shared_name(named_sides) or parameter)
    if isinstance(value, BaseArm | Highest | Sample):
        return value
    if is_user_experiment(value):
        return BaseArm(FunctionExperiment(value), NamedValue())
    is_number = isinstance(value, Real) or getattr(value, "ndim", None) == 0
    if is_number and allow_constant:
        if not np.isfinite(number := to_float(value)):
            raise ValueError(f"{parameter} must be a finite number, not {value}")
        return Constant(f"{number:g}", number)
    if is_number or isinstance(value, str | bytes | Mapping | Set) or not isinstance(value, Iterable):
        expected = "an nb.Arm, a function of the seed or a sequence of values"
        if allow_constant:
            expected += ", or a number"
        hint = ". For several tasks, use nb.Across" if isinstance(value, Mapping) else ""
        raise TypeError(f"{parameter} must be {expected}, not {value!r:.80}{hint}")
    return Sample(parameter, to_values(parse_sequence(value, parameter)))


def split_by_task(side: Side) -> list[SingleTaskSide]:
    """Return the side on each of its tasks. A constant has none."""
    if isinstance(side, Across):
        return list(side.sides.values())
    return [] if isinstance(side, Constant) else [side]


def list_operands(sides: Iterable[Side]) -> list[Side]:
    """Return `sides`, with each difference replaced by its operands."""
    operands: list[Side] = []
    for side in sides:
        if isinstance(side, Difference):
            operands += list_operands([side.minuend, side.subtrahend])
        elif isinstance(side, Across) and has_differences([side]):
            names = next(iter(side.sides.values())).operand_names
            minuends = Across({task: part.minuend for task, part in side.sides.items()}, names[0])
            subtrahends = Across({task: part.subtrahend for task, part in side.sides.items()}, names[1])
            operands += list_operands([minuends, subtrahends])
        else:
            operands.append(side)
    return operands


def has_differences(sides: Iterable[Side]) -> bool:
    """Return whether one of `sides` is a difference."""
    return any(isinstance(part, Difference) for side in sides for part in split_by_task(side))


def get_first_operand(side: SingleTaskSide) -> BaseArm | Highest | Sample:
    """Return `side`, or the first operand of a difference. All its operands have the same seeds."""
    return get_first_operand(side.minuend) if isinstance(side, Difference) else side


def get_seed_key(side: SingleTaskSide) -> object:
    """Return a value that is equal for sides with the same seeds, or None if the seeds are unknown."""
    side = get_first_operand(side)
    if not isinstance(side, Sample):
        return frozenset(arm.extractor.pool for arm in list_arms([side]))
    if side.first_seed is None:
        return side.seed_labels or None
    return side.first_seed, side.pool, len(side.values)


def list_arms(sides: Iterable[Side]) -> list[BaseArm]:
    """Return the arms that must run to give the samples of `sides`."""
    arms: list[BaseArm] = []
    for part in (part for side in list_operands(sides) for part in split_by_task(side)):
        if isinstance(part, Highest):
            arms += part.arms
        elif isinstance(part, BaseArm):
            arms.append(part)
    return arms


def list_fixed_samples(sides: Iterable[Side]) -> list[Sample]:
    """Return the samples among `sides` whose values were given."""
    return [part for side in list_operands(sides) for part in split_by_task(side) if isinstance(part, Sample)]


def resolve_direction(sides: Sequence[Side], higher_is_better: bool | None = None) -> Direction:
    """Return the direction that `higher_is_better` declares, or else the one that the sides declare."""
    if validation.parse_direction(higher_is_better) is not None:
        return Direction.from_flag(higher_is_better)
    directions = {arm.direction for arm in list_arms(sides)} | {part.direction for part in list_fixed_samples(sides)}
    declared = {direction for direction in directions if direction.is_declared}
    if len(declared) > 1:
        raise ValueError("the sides disagree on whether higher is better, so they do not measure the same metric")
    return declared.pop() if declared else Direction.UNKNOWN


def collect_samples(sampler: Sampler, sides: Sequence[Side], direction: Direction, run_count: int) -> list[AnySample]:
    """Return each side's sample, with `run_count` runs of every arm."""
    arm_samples = sampler.collect_samples(list_arms(sides), run_count)
    return [build_sample(side, arm_samples, direction) for side in sides]


def build_sample(side: Side, arm_samples: Mapping[BaseArm, Sample], direction: Direction) -> AnySample:
    """Return the side's sample, given those of its arms."""
    if isinstance(side, Constant):
        return replace(side, direction=direction)
    if isinstance(side, Across):
        samples = {task: build_task_sample(part, arm_samples, direction) for task, part in side.sides.items()}
        parts = (sample if sample.task == task else replace(sample, task=task) for task, sample in samples.items())
        return MultiTaskSample(str(side.name), tuple(parts))
    return build_task_sample(side, arm_samples, direction)


def build_task_sample(side: SingleTaskSide, arm_samples: Mapping[BaseArm, Sample], direction: Direction) -> Sample:
    """Return the sample of a side on one task, given those of its arms."""
    if isinstance(side, Difference):
        a, b = (build_task_sample(operand, arm_samples, direction) for operand in (side.minuend, side.subtrahend))
        return DifferenceSample(
            side.name,
            list(map(_subtract_values, a.values, b.values)),
            operands=(a, b),
            measure=f"difference in {a.measure}" if a.measure == b.measure else f"{a.measure} - {b.measure}",
            direction=Direction.from_flag(direction.higher_is_better, is_declared=False),
            task=a.task if a.task == b.task else "",
            first_seed=a.first_seed,
            seed_labels=a.seed_labels,
            pool=a.pool,
        )
    if not isinstance(side, Highest):
        sample = side if isinstance(side, Sample) else arm_samples[side]
        return sample if sample.direction is direction else replace(sample, direction=direction)
    values = fill_diverged([arm_samples[arm].values for arm in side.arms], direction.higher_is_better)
    return Sample(
        side.name,
        to_values(values.max(axis=0)),
        measure=side.arms[0].extractor.label,
        direction=direction,
        first_seed=arm_samples[side.arms[0]].first_seed,
        settings={"highest of": ", ".join(arm.label for arm in side.arms)},
    )


def _parse_difference(difference: Difference, parameter: str) -> Difference | Across:
    """Return the difference with parsed operands. That of two sides over tasks is a difference on each task."""
    a = parse_side(difference.minuend, f"the first operand of {parameter}")
    b = parse_side(difference.subtrahend, f"the second operand of {parameter}")
    names = difference.operand_names
    if not all(names):
        names = _find_shared_name([a]) or f"{parameter}1", _find_shared_name([b]) or f"{parameter}2"
    if isinstance(a, Across) and isinstance(b, Across) and a.sides.keys() == b.sides.keys():
        parts = {task: _build_difference(part, b.sides[task], names) for task, part in a.sides.items()}
        return Across(parts, next(iter(parts.values())).name)
    if isinstance(a, Across | Constant) or isinstance(b, Across | Constant):
        raise ValueError(f"the operands of {names[0]!r} - {names[1]!r} must have the same tasks")
    return _build_difference(a, b, names)


def _build_difference(a: SingleTaskSide, b: SingleTaskSide, names: tuple[str, str]) -> Difference:
    """Return `a - b`, or raise unless they have the same seeds. Values without seeds are paired by position."""
    keys = {get_seed_key(a), get_seed_key(b)} - {None}
    sizes = {len(side.values) if isinstance(side, Sample) else None for side in map(get_first_operand, (a, b))}
    if len(keys) > 1 or len(sizes) > 1:
        raise ValueError(
            f"{names[0]!r} - {names[1]!r} is taken seed by seed: the operands must be two arms with one pool size, "
            "or two samples with the same seeds and the same number of values"
        )
    return Difference(a, b, names)


def _subtract_values(a: Value, b: Value) -> Value:
    if a is None or b is None or not math.isfinite(a - b):
        return None
    return round(a - b, DIFFERENCE_DIGITS - math.ceil(math.log10(max(abs(a), abs(b)) or 1)))


def _find_shared_name(sides: Iterable[Any]) -> str | None:
    names = {getattr(side, "label", None) or getattr(side, "name", None) for side in sides}
    name = names.pop() if len(names) == 1 else None
    return name if isinstance(name, str) and name != "<lambda>" else None
