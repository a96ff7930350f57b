"""The statistics of a results table: a summary of each method on each task, and its test against a reference."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np
from msgspec import Struct

from .. import validation
from ..core.sample import Sample, Value, to_values
from ..stats import DEFAULT_ALPHA
from ..stats.decision import Decision
from .pairwise import compare_pair
from .ranking import compute_sort_key

Statistic = Literal["median", "mean"]
STATISTICS: tuple[Statistic, ...] = ("median", "mean")
Outcome = Literal["win", "tie", "loss", "untestable"]
Decisions = Mapping[tuple[str, str, str], Decision]  # by the task, and the names of a and b
ROUNDING_TOLERANCE = 1e-12  # relative


class Cell(Struct, omit_defaults=True):
    """One method's runs on one task. A statistic is None if diverged runs make it infinite."""

    run_count: int
    mean: Value
    deviation: Value  # also None for a single run
    quartiles: tuple[Value, Value, Value]
    diverged_count: int = 0
    best_by: list[Statistic] = []
    outcome: Outcome | None = None  # None for the reference, and on a task that the reference lacks


class ResultsGrid(Struct):
    """The cells of a results table, and the settings of its tests."""

    methods: list[str]
    rows: dict[str, list[Cell | None]]  # by task, with None for a method that did not run
    measures: list[str]
    higher_is_better: bool
    reference: str
    is_control: bool  # whether only the pairs with the reference share the level, instead of all pairs
    level: float  # for each task, in each direction
    tests: list[tuple[str, str]]  # the distinct pairs of `Decision.statistic` and `Decision.test`


def compute_results_grid(
    tasks: Mapping[str, Sequence[Sample]],
    reference: str,
    is_control: bool,
    paired: bool | None = None,
    negligible: float | None = None,
    known_decisions: Decisions | None = None,
) -> ResultsGrid:
    """Summarize each sample and test it against `reference`, unless `known_decisions` has that test.

    Raises:
        ValueError: If no task has a sample named `reference`.
    """
    all_samples = [sample for samples in tasks.values() for sample in samples]
    methods = list(dict.fromkeys(sample.name for sample in all_samples))
    validation.require_choice("reference", reference, methods)
    rows: dict[str, list[Cell | None]] = {}
    tests: set[tuple[str, str]] = set()
    for task, samples in tasks.items():
        cells = {sample.name: _summarize_sample(sample) for sample in samples}
        _mark_best_cells(list(cells.values()), bool(samples[0].direction.higher_is_better))
        family_size = len(samples) - 1 if is_control else math.comb(len(samples), 2)
        sorted_samples = sorted(samples, key=compute_sort_key)  # the order of a comparison's own pairs
        for name in cells if reference in cells else ():
            if name != reference:
                a, b = (sample for sample in sorted_samples if sample.name in (name, reference))
                decision = (known_decisions or {}).get((task, a.name, b.name))
                decision = decision or compare_pair(a, b, family_size, paired, negligible)[1]
                cells[name].outcome = _get_outcome(decision, is_a=a.name == name)
                tests.add((decision.statistic, str(decision.test)))
        rows[task] = [cells.get(name) for name in methods]
    measures = list(dict.fromkeys(sample.measure for sample in all_samples))
    higher_is_better = bool(all_samples[0].direction.higher_is_better)
    return ResultsGrid(methods, rows, measures, higher_is_better, reference, is_control, DEFAULT_ALPHA, sorted(tests))


def count_outcomes(cells: Iterable[Cell | None]) -> tuple[int, int, int]:
    """Return the numbers of wins, ties and losses. A missing or untestable cell is none of them."""
    counts = Counter(cell.outcome for cell in cells if cell)
    return counts["win"], counts["tie"], counts["loss"]


def get_center(cell: Cell, statistic: Statistic) -> Value:
    """Return the cell's mean or median."""
    return cell.mean if statistic == "mean" else cell.quartiles[1]


def _summarize_sample(sample: Sample) -> Cell:
    values = np.sort(sample.to_array())
    scale = 2.0 ** (math.frexp(np.abs(values).max())[1] - 1)  # keeps the squares from overflow and underflow
    with np.errstate(invalid="ignore", over="ignore"):
        scaled = values / scale
        mean, deviation = to_values([scale * scaled.mean(), scale * scaled.std(ddof=1) if len(values) > 1 else np.nan])
    low, median, high = to_values([_interpolate_quantile(values.tolist(), q) for q in (0.25, 0.5, 0.75)])
    return Cell(len(values), mean, deviation, (low, median, high), sample.values.count(None))


def _interpolate_quantile(sorted_values: list[float], probability: float) -> float:
    """Return NumPy's default quantile. `np.quantile` itself gives NaN for a finite value beside an infinite one."""
    position = probability * (len(sorted_values) - 1)
    low, high = sorted_values[math.floor(position)], sorted_values[math.ceil(position)]
    return low if low == high else (1 - position % 1) * low + position % 1 * high


def _mark_best_cells(cells: list[Cell], higher_is_better: bool) -> None:
    for statistic in STATISTICS:
        centers = [(cell, center) for cell in cells if (center := get_center(cell, statistic)) is not None]
        best = (max if higher_is_better else min)([center for _, center in centers] or [math.nan])
        for cell, center in centers:
            if math.isclose(center, best, rel_tol=ROUNDING_TOLERANCE):
                cell.best_by.append(statistic)


def _get_outcome(decision: Decision, is_a: bool) -> Outcome:
    if decision.verdict == "inconclusive":
        return "untestable" if decision.fewest_runs else "tie"
    if decision.verdict == "contradicted" and decision.cause in ("no effect", "identical"):
        return "tie"
    return "win" if (decision.verdict == "supported") == is_a else "loss"
