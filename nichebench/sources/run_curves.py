"""Selection of each run's value from its logged curve, and detection of runs that were cut short."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from .logged import LoggedRun

MissingPolicy = Literal["refuse", "drop", "diverged"]
END_TOLERANCE = 0.02  # the fraction of the final step by which a run with its own logging steps may end earlier


class Curve(NamedTuple):
    """One run's rows in step order. `values` and `selectors` are NaN where nothing was logged."""

    name: str
    steps: np.ndarray
    values: np.ndarray
    selectors: np.ndarray


@dataclass
class CurveReader:
    """Reads runs at a step, or at the "last" or "best" one. Without `at`, every run must reach the task's final step.

    The best step minimizes `sign` times the column `selector`, or times the value if there is no `selector`.
    """

    at: float | str | None
    missing: MissingPolicy
    sign: int = 1
    selector: str = ""
    _event_counts: Counter[str] = field(default_factory=Counter)
    _uneven_ends: list[tuple[float, float]] = field(default_factory=list)

    def read_task(self, curves: Sequence[Curve]) -> list[LoggedRun | None]:
        """Return a run for each of one task's `curves`, or None where it is dropped."""
        logged_steps = [curve.steps[~np.isnan(curve.values)] for curve in curves]
        longest = max(logged_steps, key=lambda steps: steps[-1] if len(steps) else -np.inf)
        is_prefix = [np.array_equal(steps, longest[: len(steps)]) for steps in logged_steps]
        if isinstance(self.at, float):
            has_shared_steps = all(is_prefix)
            return [self._read_at_step(curve, self.at, longest, has_shared_steps) for curve in curves]
        runs = [self._read_to_end(curve, longest, flag) for curve, flag in zip(curves, is_prefix, strict=True)]
        ends = {run.steps[-1] for run in runs if run and run.steps is not None and np.isfinite(run.values[-1])}
        if len(ends) > 1:
            self._uneven_ends.append((min(ends), max(ends)))
        return runs

    def list_notes(self) -> list[str]:
        notes = [f"{count:,} {'run' if count == 1 else 'runs'} {event}." for event, count in self._event_counts.items()]
        if self._uneven_ends:
            first_end, last_end = max(self._uneven_ends, key=lambda ends: ends[1] - ends[0])
            notes.append(
                f"Runs on one task end at steps from {first_end:.10g} to {last_end:.10g}, "
                f"and each is read at its {self.at or 'last'}."
            )
        return notes

    def _read_to_end(self, curve: Curve, longest: np.ndarray, is_prefix: bool) -> LoggedRun | None:
        steps, values = _drop_empty_points(curve)
        if not len(steps):
            return self._resolve_missing(curve, "has no value")
        end, final_step = steps[-1], longest[-1]
        if np.isfinite(values[-1]):
            is_short = end < final_step and (is_prefix or _ends_before(steps, final_step))
            # One more row is normal: a trainer logs its test metrics after the last validation.
            has_empty_tail = curve.steps[-1] - end > _get_max_interval(steps) or (
                is_short and final_step in curve.steps
            )
            if has_empty_tail and not (self.at and self.missing == "drop"):
                return self._resolve_missing(curve, f"has steps after {end:.10g} whose values are empty or NaN")
            if is_short and not self.at:
                return self._resolve_missing(
                    curve,
                    f"was cut short at step {end:.10g} of {final_step:.10g}",
                    "at='last' or at='best' if runs stop early on purpose, at= a step that all runs reach, ",
                )
        return self._read_best(curve) if self.at == "best" else LoggedRun(values[-1], steps, values)

    def _read_best(self, curve: Curve) -> LoggedRun | None:
        steps, values = _drop_empty_points(curve)
        criteria = curve.selectors if self.selector else curve.values
        if np.isnan(criteria).all():
            return self._resolve_missing(curve, f"has no {self.selector!r}")
        if not np.isfinite(criteria).any():
            return LoggedRun(np.inf, steps, values)
        index = np.where(np.isfinite(criteria), self.sign * criteria, np.inf).argmin()
        if np.isnan(curve.values[index]):
            return self._resolve_missing(
                curve, f"has no value at step {curve.steps[index]:.10g}, where {self.selector!r} is best"
            )
        if np.isfinite(curve.values[index]) and not np.isfinite(values[-1]):
            self._event_counts["diverged after the best step, which is the one that is read"] += 1
        return LoggedRun(curve.values[index], steps, values)

    def _read_at_step(self, curve: Curve, at: float, longest: np.ndarray, has_shared_steps: bool) -> LoggedRun | None:
        all_steps, values = _drop_empty_points(curve)
        steps, values = all_steps[all_steps <= at], values[all_steps <= at]
        if not len(steps) or (steps[-1] < at and np.isfinite(values[-1])):
            cause = f"has no step {at:.10g} with a value"
            if len(all_steps):
                cause += f": its values go from step {all_steps[0]:.10g} to {all_steps[-1]:.10g}"
            if len(longest) and at not in longest and (has_shared_steps or _ends_before(longest, at)):
                raise ValueError(f"{curve.name} {cause}")  # no policy applies, since no run has that step
            is_empty = at in curve.steps and at in longest
            if not len(steps) or has_shared_steps or is_empty or _ends_before(all_steps, at):
                return self._resolve_missing(curve, cause, "another step as at=, ")
            self._event_counts[f"logged no value at step {at:.10g}, so the last one before it is read"] += 1
        return LoggedRun(values[-1], steps, values)

    def _resolve_missing(self, curve: Curve, cause: str, alternatives: str = "") -> LoggedRun | None:
        if self.missing == "refuse":
            raise ValueError(
                f"{curve.name} {cause}. Give {alternatives}missing='diverged' if such runs failed, "
                "or missing='drop' to leave them out."
            )
        outcome = "dropped" if self.missing == "drop" else "counted as diverged"
        self._event_counts[f"ended early or lacked the value: {outcome}"] += 1
        if self.missing == "drop":
            return None
        steps, values = _drop_empty_points(curve)
        if isinstance(self.at, float):
            steps, values = steps[steps < self.at], values[steps < self.at]
        next_step = steps[-1] + (_get_max_interval(steps) or 1) if len(steps) else 0
        return LoggedRun(np.inf, np.append(steps, next_step), np.append(values, np.inf))


def _drop_empty_points(curve: Curve) -> tuple[np.ndarray, np.ndarray]:
    is_logged = ~np.isnan(curve.values)
    return curve.steps[is_logged], curve.values[is_logged]


def _get_max_interval(steps: np.ndarray) -> float:
    return float(np.diff(steps).max(initial=0))


def _ends_before(steps: np.ndarray, step: float) -> bool:
    """Return whether a run that logged at `steps` would have logged again, had it reached `step`."""
    distance = step - steps[-1]
    return bool(distance > END_TOLERANCE * abs(step) and distance >= _get_max_interval(steps))
