"""Recomputes stored values from their seeds, and compares them with what was stored."""

import random
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..core.arm import BaseArm
from ..core.sample import Constant, Sample, Value
from ..core.tuning import Tuning
from ..execution.cache import Cache
from ..execution.sampler import Sampler, get_judged_arm
from ..sources.sides import Across, Side, SingleTaskSide, build_task_sample, list_arms
from ..storage.conversion import list_measured_arms, to_task_sample
from ..storage.schema import Case

DEFAULT_TOLERANCE = 1e-6  # relative; about ten float32 rounding errors


class MismatchError(AssertionError):
    """A recomputed value differs from the stored one."""


@dataclass
class ArmReplay:
    """One arm of a stored case on one task, and the indices of its values that have been compared."""

    stored: Sample
    checked_indices: set[int] = field(default_factory=set)
    has_tolerance: bool = False
    tunings: list[Tuning | None] = field(default_factory=list)  # recomputed in the first round, for each source arm

    @property
    def is_complete(self) -> bool:
        return len(self.checked_indices) == len(self.stored.values)


class CaseReplay(NamedTuple):
    """`sides` holds each side's arms by task, or under "" for a side on one task. A constant has none."""

    sides: list[dict[str, ArmReplay]]

    @classmethod
    def from_case(cls, case: Case) -> "CaseReplay":
        """Return the replay of `case`, with no value checked."""
        sides = [{part.task: part for part in arm.parts} or {"": arm} for arm in list_measured_arms(case)]
        return cls([{task: ArmReplay(to_task_sample(arm)) for task, arm in side.items()} for side in sides])

    @property
    def arms(self) -> list[ArmReplay]:
        return [arm for side in self.sides for arm in side.values()]


class Replayer:
    """Recomputes stored values in random order. `cache` must start empty; only built-in runs are shared through it."""

    def __init__(self, cache: Cache, tolerance: float, on_run: Callable[[bool], object]) -> None:
        self._cache, self._tolerance, self._on_run = cache, tolerance, on_run
        self._rng = random.Random()
        self._drawn_indices: dict[str, list[int]] = defaultdict(list)

    def check_next_values(self, case: CaseReplay, sides: Sequence[Side]) -> None:
        """Compare one more value of each arm of `case` with what the test's `sides` give now.

        Raises:
            MismatchError: If a value differs, or the test has other arms than the stored case.
        """
        for task_side, arm in _pair_arms(case, sides):
            if isinstance(task_side, Sample):
                self._check_given_values(task_side, arm)
            elif not arm.is_complete:
                self._check_run(task_side, arm)

    def _check_given_values(self, given: Sample, arm: ArmReplay) -> None:
        if len(given.values) != len(arm.stored.values):
            raise MismatchError(
                f"{_describe_arm(arm)} has {len(given.values)} values, and {len(arm.stored.values)} stored"
            )
        arm.has_tolerance = True
        scale = _compute_scale(arm.stored.values)
        for index, actual in enumerate(given.values):
            self._compare(arm, index, actual, scale, f"at index {index}")

    def _check_run(self, task_side: SingleTaskSide, arm: ArmReplay) -> None:
        if arm.stored.first_seed is None:
            raise MismatchError(
                f"{_describe_arm(arm)} is a function of the seed, but its stored values have no first_seed"
            )
        index = self._draw_index(arm)
        side_arms = list_arms([task_side])
        arm.tunings = arm.tunings or self._check_tunings(side_arms, arm, arm.stored.first_seed)
        source_arms = list(map(get_judged_arm, side_arms, arm.tunings))
        sampler = Sampler(source_arms[0].get_seeds(arm.stored.first_seed, index)[0], on_run=self._on_run)
        if all(sampler.get_keys(source_arm).is_built_in for source_arm in source_arms):
            sampler.cache = self._cache
        arm.has_tolerance = not all(source_arm.is_bit_exact for source_arm in source_arms)
        samples = sampler.collect_samples(source_arms, 1)
        side_samples = {side_arm: samples[source] for side_arm, source in zip(side_arms, source_arms, strict=True)}
        recomputed = build_task_sample(task_side, side_samples, arm.stored.direction)
        scale = _compute_scale(arm.stored.values)
        self._compare(arm, index, recomputed.values[0], scale, f"on seed {sampler.first_seed}")

    def _check_tunings(self, side_arms: Sequence[BaseArm], arm: ArmReplay, first_seed: int) -> list[Tuning | None]:
        """Repeat the grid searches of `side_arms`, and compare the scores and the choice with the stored ones."""
        sampler = Sampler(first_seed, cache=self._cache, on_run=self._on_run, caches_user_code=False)
        tunings_by_arm = sampler.tune_arms(side_arms)
        tunings = [tunings_by_arm.get(side_arm) for side_arm in side_arms]
        if expected := arm.stored.tuning:
            actual, name = tunings[0], _describe_arm(arm)
            if not actual or [trial.setting for trial in actual.trials] != [trial.setting for trial in expected.trials]:
                raise MismatchError(f"{name} does not have the grid that is stored")
            scale = _compute_scale([trial.score for trial in expected.trials])
            for trial, stored in zip(actual.trials, expected.trials, strict=True):
                if not _is_close(trial.score, stored.score, self._tolerance, scale):
                    raise MismatchError(
                        f"{name} has the tuning score {_format_value(trial.score)} with {trial.setting}, "
                        f"but {_format_value(stored.score)} is stored"
                    )
            if actual.chosen_index != expected.chosen_index:
                raise MismatchError(f"{name} chooses {actual.chosen_setting}, but {expected.chosen_setting} is stored")
        return tunings

    def _draw_index(self, arm: ArmReplay) -> int:
        """Return an unchecked index: if possible one drawn for this arm in another case, to share its run."""
        drawn_indices = self._drawn_indices[repr((arm.stored.settings, arm.stored.first_seed))]
        unchecked_indices = set(range(len(arm.stored.values))) - arm.checked_indices
        if unchecked_indices.isdisjoint(drawn_indices):
            drawn_indices.append(self._rng.choice(sorted(unchecked_indices)))
        return next(index for index in drawn_indices if index in unchecked_indices)

    def _compare(self, arm: ArmReplay, index: int, actual: Value, scale: float, location: str) -> None:
        expected = arm.stored.values[index]
        tolerance = self._tolerance if arm.has_tolerance else 0
        arm.checked_indices.add(index)
        if not _is_close(actual, expected, tolerance, scale):
            rule = f"the relative tolerance is {tolerance:g}" if arm.has_tolerance else "it must have the same bits"
            raise MismatchError(
                f"{_describe_arm(arm)} gives {_format_value(actual)} {location}, "
                f"but {_format_value(expected)} is stored; {rule}"
            )


def _pair_arms(case: CaseReplay, sides: Sequence[Side]) -> Iterator[tuple[SingleTaskSide, ArmReplay]]:
    current_sides = [
        dict(side.sides) if isinstance(side, Across) else {"": side} for side in sides if not isinstance(side, Constant)
    ]
    if len(current_sides) != len(case.sides):
        raise MismatchError(f"the test has {len(current_sides)} sides with values, but {len(case.sides)} are stored")
    for task_sides, arms in zip(current_sides, case.sides, strict=True):
        if task_sides.keys() != arms.keys():
            raise MismatchError(f"the test has the tasks {sorted(task_sides)}, but {sorted(arms)} are stored")
        yield from ((task_sides[task], arm) for task, arm in arms.items())


def _is_close(actual: Value, expected: Value, tolerance: float, scale: float) -> bool:
    if expected is None or actual is None:
        return expected == actual
    return abs(actual - expected) <= tolerance * max(abs(expected), scale)


def _compute_scale(values: Sequence[Value]) -> float:
    """Return the median magnitude, so that a value near zero is allowed the rounding error of a typical one."""
    return statistics.median([abs(value) for value in values if value is not None] or [0])


def _format_value(value: Value) -> str:
    return "a diverged run" if value is None else repr(value)


def _describe_arm(arm: ArmReplay) -> str:
    return repr(arm.stored.name) + (f" on {arm.stored.task}" if arm.stored.task else "")
