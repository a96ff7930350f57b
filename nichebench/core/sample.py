"""The values of one side of a claim: on one task, on several, or a constant."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TypeVar

import numpy as np

from .difference import Subtractable
from .direction import Direction
from .tuning import Tuning

Value = float | None  # None for a diverged run
NOTES_SETTING = "logged"  # the key in `Sample.settings` of the notes on how logged runs were read


@dataclass(frozen=True)
class CurveGroup:
    """The downsampled curves of the runs that share their steps and costs."""

    steps: list[int]
    evaluations: list[float]  # the cumulative work at each step
    runs: list[int]  # indices into the sample's values
    values: list[list[Value]]

    def __post_init__(self) -> None:
        lengths = {len(self.steps), len(self.evaluations), *map(len, self.values)}
        if len(self.runs) != len(self.values) or len(lengths) > 1 or not self.steps:
            raise ValueError("the curves' lengths disagree")


@dataclass(frozen=True)
class Sample(Subtractable):
    """One value for each independent run on one task.

    Attributes:
        name: The arm's name.
        values: In seed order, with None for a diverged run.
        first_seed: The seed of the first run, or None if the values were measured elsewhere.
        seed_labels: The names that a log gives the runs.
        pool: The number of runs behind each value.
        tuning: The grid search that chose the arm's setting.
    """

    name: str
    values: list[Value]
    _: KW_ONLY
    measure: str = "value"
    direction: Direction = Direction.UNKNOWN
    task: str = ""
    first_seed: int | None = None
    seed_labels: tuple[str, ...] = ()
    pool: int = 1
    settings: dict[str, str] = field(default_factory=dict)
    curves: list[CurveGroup] = field(default_factory=list, repr=False)
    curve_label: str = ""
    cost_label: str = ""
    tuning: Tuning | None = field(default=None, repr=False)

    def to_array(self) -> np.ndarray:
        """Return the values, with the worst infinity for a diverged run."""
        return fill_diverged(self.values, self.direction.higher_is_better)


@dataclass(frozen=True)
class DifferenceSample(Sample):
    """The differences of two samples, seed by seed. A value is None if either run diverged."""

    operands: tuple[Sample, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class MultiTaskSample(Subtractable):
    """A sample for each of several tasks."""

    name: str
    parts: tuple[Sample, ...]

    @property
    def values(self) -> list[Value]:
        return [value for part in self.parts for value in part.values]

    @property
    def direction(self) -> Direction:
        return self.parts[0].direction

    def to_array(self) -> np.ndarray:
        """Return the values of all tasks in order, with the worst infinity for a diverged run."""
        return fill_diverged(self.values, self.direction.higher_is_better)


@dataclass(frozen=True)
class Constant:
    """A number that a side is compared with."""

    name: str
    value: float
    direction: Direction = Direction.UNKNOWN

    @property
    def values(self) -> list[Value]:
        return [self.value]

    def to_array(self) -> np.ndarray:
        """Return the value as an array without an axis, which is how the statistics recognize a constant."""
        return np.array(self.value)


AnySample = Sample | MultiTaskSample | Constant
SampleT = TypeVar("SampleT", bound=AnySample)


def fill_diverged(values: object, higher_is_better: bool | None) -> np.ndarray:
    """Return `values` as floats, with the worst infinity for None, NaN and either infinity."""
    array = np.array(values, float)
    return np.where(np.isfinite(array), array, -np.inf if higher_is_better else np.inf)


def to_values(numbers: Iterable[float], digits: int | None = None) -> list[Value]:
    """Return `numbers` with None for each that is not finite, rounded to `digits` significant digits if given."""
    if digits is None:
        return [float(number) if math.isfinite(number) else None for number in numbers]
    return [float(f"{number:.{digits}g}") if math.isfinite(number) else None for number in numbers]


def deduplicate_names(samples: Sequence[SampleT]) -> list[SampleT]:
    """Return the samples, with a number appended to each name that several share."""
    totals, seen, renamed = Counter(sample.name for sample in samples), Counter[str](), []
    for sample in samples:
        seen[sample.name] += 1
        is_shared = totals[sample.name] > 1
        renamed.append(replace(sample, name=f"{sample.name} ({seen[sample.name]})") if is_shared else sample)
    return renamed
