"""Presents a ranking over tasks as panels and notes."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..analysis.pairwise import HOLM_ALPHA, MAX_ALGORITHM_COUNT, PairSelection, PairSummary, group_indistinguishable
from ..analysis.ranking import MultiTaskRanking, PerformanceProfiles
from ..core.sample import to_values
from ..stats.aggregates import MIN_RUN_COUNT, MIN_RUNS_PER_TASK
from ..storage.schema import IntervalPanel, Panel, ProfilePanel, RankPanel, TablePanel
from .formatting import format_count, format_p, join_truncated

MAX_LISTED_TASKS = 10
MAX_PLOTTED_ROWS = MAX_ALGORITHM_COUNT
MAX_PLOTTED_LINES = 14


class Summary(NamedTuple):
    """A ranking over tasks, with its presentation."""

    ranking: MultiTaskRanking
    selection: PairSelection
    pairs: list[PairSummary]
    panels: dict[str, Panel]  # by the `kind` argument of `Comparison.plot`
    notes: list[str]


def build_summary(
    ranking: MultiTaskRanking, selection: PairSelection, pairs: list[PairSummary], measure: str, is_normalized: bool
) -> Summary:
    """Return the panels of `ranking`, and the notes that explain it."""
    if is_normalized:
        measure = "share of each task's range"
    names = [row.name for row in ranking.algorithms]
    reference = names[0] if selection.reference is None else selection.reference
    row_names, row_suffix = select_plotted_names(names, reference, MAX_PLOTTED_ROWS)
    plotted = [row for row in ranking.algorithms if row.name in row_names]
    means = [(row.name, row.interquartile_mean, row.low, row.high) for row in plotted]
    panels: dict[str, Panel] = {
        "interquartile": _build_interval_panel(f"Interquartile means{row_suffix}", measure, means),
        "profiles": _build_profile_panel(
            ranking.profiles, measure, *select_plotted_names(names, reference, MAX_PLOTTED_LINES)
        ),
    }
    plotted_pairs = [pair for pair in pairs if {pair.a.name, pair.b.name} <= set(row_names)]
    if rows := [
        (f"{pair.a.name} beats {pair.b.name}", *pair.improvement)
        for pair in plotted_pairs
        if reference in (pair.a.name, pair.b.name)
    ]:
        title = f"Probability of improvement{row_suffix}"
        panels["improvement"] = _build_interval_panel(title, "chance, run against run", rows)
    notes = []
    if ranking.omitted_tasks:
        count = format_count(len(ranking.omitted_tasks), "task")
        notes.append(
            f"The summaries leave out {count} on which not every algorithm ran: "
            f"{join_truncated(ranking.omitted_tasks, MAX_LISTED_TASKS, '; ')}. "
            "Each pair is tested on all the tasks that both have."
        )
    if ranking.task_count + len(ranking.omitted_tasks) > 1:
        notes += _explain_aggregates(ranking, is_normalized)
        if pairs:
            legend = ". A bar joins those that cannot be told apart" if selection.reference is None else ""
            panels["ranks"] = RankPanel(
                title=f"Mean ranks{row_suffix}{legend}",
                mean_ranks={row.name: row.mean_rank for row in plotted},
                groups=group_indistinguishable(row_names, plotted_pairs),
                reference=selection.reference or "",
            )
            friedman = (
                "" if math.isnan(ranking.friedman_p) else f" Friedman's p {format_p(ranking.friedman_p, prefix='= ')}."
            )
            notes.append(
                "The mean ranks and Wilcoxon's tests speak of tasks like these: the tasks are taken as a sample. "
                f"Two algorithms differ if their p is at most {HOLM_ALPHA} after Holm's correction.{friedman}"
            )
    return Summary(ranking, selection, pairs, panels, notes)


def select_plotted_names(sorted_names: list[str], reference: str | None, max_count: int) -> tuple[list[str], str]:
    """Return the first `max_count` names and `reference`, and a suffix for the title if that omits any."""
    names = [name for index, name in enumerate(sorted_names) if index < max_count or name == reference]
    return names, f" (the best {max_count} of {len(sorted_names)})" if len(names) < len(sorted_names) else ""


def build_table_panel(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> TablePanel:
    """Return a table in which None and NaN are blank cells, and an infinite number is a diverged value."""
    return TablePanel(title, list(header), [list(map(_to_cell, row)) for row in rows])


def _to_cell(value: str | float | None) -> str | float | None:
    if isinstance(value, str):
        return value
    return "" if value is None or math.isnan(value) else to_values([value])[0]


def _build_profile_panel(profiles: PerformanceProfiles, measure: str, names: list[str], suffix: str) -> ProfilePanel:
    # Thresholds that only the omitted algorithms reach would stretch the axis.
    changes = np.flatnonzero(np.diff([profiles.fractions[name][0] for name in names]).any(axis=0))
    shown = slice(changes[0], changes[-1] + 2) if suffix and len(changes) else slice(None)
    lines: dict[str, Any] = {
        name: tuple([] if np.isnan(line).any() else line[shown].round(6).tolist() for line in profiles.fractions[name])
        for name in names
    }
    has_bands = any(low for _, low, _ in lines.values())
    return ProfilePanel(
        title=f"Performance profiles{suffix}{', with 95% bands' if has_bands else ''}",
        labels=(measure, f"share of runs {'above' if profiles.higher_is_better else 'below'}"),
        x=profiles.thresholds[shown].tolist(),
        lines={name: (fractions, low, high) for name, (fractions, low, high) in lines.items()},
    )


def _build_interval_panel(title: str, label: str, rows: list[tuple[str, float, float, float]]) -> IntervalPanel:
    stored_rows = []
    for name, *numbers in rows:
        estimate, low, high = to_values(numbers)
        stored_rows.append((name, estimate, low, high))
    has_intervals = any(low is not None for _, _, low, _ in stored_rows)
    return IntervalPanel(f"{title}, with 95% intervals" if has_intervals else title, label, stored_rows)


def _explain_aggregates(ranking: MultiTaskRanking, is_normalized: bool) -> list[str]:
    """Return notes on what the aggregates assume, and on those that are blank."""
    scope = (
        "The verdicts on runs, the aggregates and the profiles speak of these "
        f"{format_count(ranking.task_count, 'task')}: only the runs are taken as random."
    )
    if not is_normalized:
        scope += " The aggregates and the profiles pool the tasks' values, so they need one scale."
    if math.isnan(ranking.optimum):
        scope += " The optimality gap needs optimum=, the best possible value."
    else:
        scope += f" The optimality gap is the mean shortfall from {ranking.optimum:g}."
    if not any(math.isnan(row.low) for row in ranking.algorithms):
        return [scope]
    return [
        scope,
        f"A blank interval could not keep its 95%: one takes {MIN_RUNS_PER_TASK} runs on each task, or "
        f"2 on each and {MIN_RUN_COUNT} in all, and the middle half of them must vary and be finite.",
    ]
