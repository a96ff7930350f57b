"""An arm: an experiment, and the metric that is extracted from its runs."""

import math
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .. import validation
from .difference import Subtractable
from .direction import Direction
from .exceptions import ArmError
from .experiment import COSTS, DescribedExperiment, MetricExtractor, RunRecord
from .sample import CurveGroup, Sample, to_values

CURVE_INTERVALS = 50  # with the denser start, a downsampled curve has at most 64 points
CURVE_DIGITS = 5


class GridSearch(NamedTuple):
    """For each setting: its text, the arm that scores it on `run_count` values, and the arm that a claim judges."""

    settings: Sequence[str]
    trial_arms: Sequence["BaseArm"]
    judged_arms: Sequence["BaseArm"]
    run_count: int


class BaseArm(Subtractable):
    """Gives one value for each seed, or for each pool of seeds."""

    published_values: Sequence[object] = ()  # the values of user objects whose strings stored files may show
    grid_search: GridSearch | None = None  # if set, the sampler runs the chosen setting's arm in place of this one

    def __init__(
        self,
        experiment: DescribedExperiment,
        extractor: MetricExtractor,
        *,
        name: str | None = None,
        version: str | int | None = None,
        higher_is_better: bool | None = None,
        depends_on: Iterable[str | os.PathLike[str]] | str | os.PathLike[str] = (),
        deterministic: bool = False,
    ) -> None:
        validation.require_choice("deterministic", deterministic, (True, False))
        self.deterministic = deterministic
        self.depends_on = parse_patterns(depends_on)
        if name is not None:
            validation.require_instance("name", name, str, '"my method"')
        elif version is not None or self.depends_on:
            raise ValueError(f"an arm with {'depends_on' if version is None else 'a version'} needs a name too")
        self.experiment, self.extractor, self.version = experiment, extractor, version
        self.name = name and str(name)
        self.higher_is_better = validation.parse_direction(higher_is_better)

    def __repr__(self) -> str:
        return f"Arm({self.label!r})"

    @property
    def label(self) -> str:
        return self.name or str(self.experiment.describe().label)

    @property
    def direction(self) -> Direction:
        """The direction that the arm, or else its measure, declares."""
        if self.higher_is_better is None:
            return Direction.from_flag(validation.parse_direction(self.extractor.higher_is_better))
        return Direction.from_flag(self.higher_is_better)

    @property
    def is_bit_exact(self) -> bool:
        """Whether a seed is promised the same bits on every CPU."""
        identities = filter(None, (self.experiment.identify(), self.extractor.identify()))
        return self.experiment.describe().is_bit_exact and not any(identity.user_objects for identity in identities)

    def get_seeds(self, first_seed: int, index: int) -> range:
        """Return the seeds behind value `index`. Pools share no seed. A deterministic arm runs only two."""
        index = min(index, 1) if self.deterministic else index
        return range(first_seed + index * self.extractor.pool, first_seed + (index + 1) * self.extractor.pool)

    def compute_run(self, seed: int) -> RunRecord:
        """Run the experiment, and raise `ArmError` if it fails."""
        start = time.perf_counter()
        try:
            record = self.experiment.run(seed)
        except Exception as error:
            raise self._wrap_error(seed, error) from error
        return replace(record, seconds=time.perf_counter() - start)

    def extract_value(self, seeds: range, records: Sequence[RunRecord]) -> RunRecord:
        """Return a record of one value. Its `details` hold the downsampled curve: steps, costs and values."""
        seconds = sum(record.seconds for record in records)
        if any(record.has_failed for record in records):
            return RunRecord({self.extractor.label: math.nan}, seconds=seconds, has_failed=True)
        try:
            metric = self.extractor.extract(seeds, records)
        except Exception as error:
            raise self._wrap_error(seeds[0], error) from error
        curves = {}
        for label, curve in metric.curves.items():
            steps = _select_steps(len(curve) - 1)
            costs = metric.details[COSTS][steps] if COSTS in metric.details else steps
            curves[label] = np.stack([steps, costs, curve[steps]])
        return RunRecord(metric.values, details=curves, seconds=seconds)

    def build_sample(self, value_records: Sequence[RunRecord], first_seed: int | None) -> Sample:
        """Return the sample of the records that `extract_value` gave."""
        description = self.experiment.describe()
        version = {} if self.version is None else {"version": repr(self.version)}
        values = to_values(value for record in value_records for value in record.values.values())
        if self.deterministic and len(set(values)) > 1:
            raise ValueError(f"arm {self.label!r} is declared deterministic, but gave {values[0]} and then {values[1]}")
        return Sample(
            self.label,
            values,
            measure=next(iter(min(value_records, key=lambda record: record.has_failed).values)),
            direction=self.direction,
            task=description.task,
            first_seed=first_seed,
            pool=self.extractor.pool,
            settings=description.settings | self.extractor.settings | version,
            curves=_group_curves(value_records),
            curve_label=next((label for record in reversed(value_records) for label in record.details), ""),
            cost_label=description.cost_label,
        )

    def _wrap_error(self, seed: int, error: Exception) -> ArmError:
        return ArmError(f"arm {self.label!r} failed on seed {seed}: {type(error).__name__}: {error}")


def parse_patterns(depends_on: Any) -> tuple[str, ...]:
    is_single = isinstance(depends_on, str) or not isinstance(depends_on, Iterable)
    patterns = [] if depends_on is None else [depends_on] if is_single else list(depends_on)
    for pattern in patterns:
        validation.require_instance("each of depends_on", pattern, (str, os.PathLike), '"data/*.csv"')
    return tuple(sorted(map(os.fspath, patterns)))


def _select_steps(last_step: int) -> np.ndarray:
    """Return evenly spaced steps, with more at the start, where curves fall fastest."""
    stride = max(1, math.ceil(last_step / CURVE_INTERVALS))
    return np.unique([*range(0, last_step, stride), *(stride >> shift for shift in range(1, 5)), last_step])


def _group_curves(value_records: Sequence[RunRecord]) -> list[CurveGroup]:
    indexed_curves: dict[bytes, dict[int, np.ndarray]] = {}
    for index, record in enumerate(value_records):
        for curve in record.details.values():
            indexed_curves.setdefault(curve[:2].tobytes(), {})[index] = curve
    groups = []
    for curves in indexed_curves.values():
        steps, costs, _ = next(iter(curves.values()))
        values = [to_values(curve[2, :-1], CURVE_DIGITS) + to_values(curve[2, -1:]) for curve in curves.values()]
        groups.append(CurveGroup(steps.astype(int).tolist(), costs.tolist(), runs=list(curves), values=values))
    return groups
