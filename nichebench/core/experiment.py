"""The interface between the suite and what it judges: an experiment turns a seed into a record."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

Arrays = dict[str, np.ndarray]
COSTS = "costs"  # the key, in `RunRecord.details`, of the work spent up to each point of the curve
HIDDEN = "<hidden>"  # replaces a string of a user's object in stored files


@dataclass(frozen=True)
class RunRecord:
    """The results of one seed.

    Attributes:
        values: Numbers by name.
        curves: One-dimensional arrays by name, with a point for each step from 0.
        details: Other arrays that a measure needs.
        seconds: The time that the run took. nichebench sets it.
        origin: Is shared by the runs of user code that were computed together. nichebench sets it.
        has_failed: Whether the run failed and counts as diverged, by any measure. Such a record is never cached.
    """

    values: dict[str, float]
    curves: Arrays = field(default_factory=dict)
    details: Arrays = field(default_factory=dict)
    seconds: float = field(default=0, compare=False)
    origin: str = field(default="", compare=False, repr=False)
    has_failed: bool = field(default=False, repr=False)


class FailedResult(float):
    """What a failed run returns if it counts as diverged: NaN, also under every name and at every step."""

    def __new__(cls, value: float = math.nan) -> Self:
        return super().__new__(cls, value)

    def __getitem__(self, key: object) -> Self:
        return self

    __iter__ = None  # `__getitem__` would otherwise iterate forever


@runtime_checkable
class Experiment(Protocol):
    """Any object with a method `run(seed)`. `nb.Arm` takes one in place of a function, and names it for its class."""

    def run(self, seed: int) -> Any:
        """Return a number, a dict of numbers and curves, or a `RunRecord`."""


class Identity(NamedTuple):
    """Experiments give the same records if their `text` is equal, and their `user_objects` are equal by value."""

    text: str
    user_objects: Sequence[object] = ()


class Description(NamedTuple):
    """An experiment as the report shows it."""

    label: str
    settings: dict[str, str]
    task: str = ""
    cost_label: str = ""
    is_bit_exact: bool = False  # whether its built-in parts give a seed the same bits on every CPU


class DescribedExperiment(Protocol):
    """An experiment as an arm holds it, with what the report and the cache need."""

    def run(self, seed: int) -> RunRecord: ...

    def describe(self) -> Description: ...

    def identify(self) -> Identity: ...


class MetricExtractor(Protocol):
    """Computes one value of an arm from the records of `pool` seeds."""

    @property
    def label(self) -> str: ...
    @property
    def pool(self) -> int: ...
    @property
    def higher_is_better(self) -> bool | None: ...
    @property
    def settings(self) -> dict[str, str]: ...

    def identify(self) -> Identity | None:
        """Return the identity for the cache, or None if extraction is as cheap as a cache lookup."""

    def extract(self, seeds: Sequence[int], records: Sequence[RunRecord]) -> RunRecord:
        """Return a record of one value and at most one curve."""

    def restore_run(self, seed: int, record: RunRecord) -> object:
        """Return the run in the form that user code sees."""
