"""The record of a grid search: each setting's score, the choice and the cost."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Trial:
    """One setting of a grid. `score` is the mean of the values that did not diverge, or None if all did."""

    setting: str
    score: float | None
    diverged_count: int = 0

    @classmethod
    def from_values(cls, setting: str, values: Sequence[float | None]) -> "Trial":
        finite_values = [value for value in values if value is not None]
        return cls(setting, statistics.mean(finite_values) if finite_values else None, len(values) - len(finite_values))


@dataclass(frozen=True)
class Tuning:
    """The trials in grid order. `run_count` and `seconds` are totals over all of them, cached or not."""

    trials: list[Trial]
    chosen_index: int
    measure: str
    higher_is_better: bool
    first_seed: int
    run_count: int
    seconds: float = field(compare=False)

    def __post_init__(self) -> None:
        if not 0 <= self.chosen_index < len(self.trials):
            raise ValueError(f"chosen_index must be below {len(self.trials)}, not {self.chosen_index}")

    @property
    def chosen_setting(self) -> str:
        return self.trials[self.chosen_index].setting


def select_trial(trials: Sequence[Trial], higher_is_better: bool) -> int:
    """Return the index of the trial with the fewest diverged runs, then the best score, then the lowest index."""
    sign = -1 if higher_is_better else 1
    ranks = [(trial.diverged_count, sign * (trial.score or 0)) for trial in trials]
    return ranks.index(min(ranks))


def describe_unequal_tuning(sides: Sequence[tuple[str, Sequence[Tuning | None]]]) -> list[str]:
    """Return a note if the named sides, each with a tuning for every task, differ in their settings or runs."""
    costs = [
        (name, [(len(tuning.trials), tuning.run_count) for tuning in tunings if tuning]) for name, tunings in sides
    ]
    if len({tuple(sorted(task_costs)) for _, task_costs in costs}) < 2:
        return []
    return ["unequal tuning: " + "; ".join(f"{name} {_describe_cost(task_costs)}" for name, task_costs in costs)]


def _describe_cost(task_costs: Sequence[tuple[int, int]]) -> str:
    if not task_costs:
        return "was not tuned here"
    setting_count, run_count = map(sum, zip(*task_costs, strict=True))
    settings = "1 setting" if setting_count == 1 else f"{setting_count:,} settings"
    runs = "1 run" if run_count == 1 else f"{run_count:,} runs"
    return f"tried {settings} in {runs}" + (f" over {len(task_costs)} tasks" if len(task_costs) > 1 else "")
