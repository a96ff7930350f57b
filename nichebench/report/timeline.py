"""Renders a baseline's history as text and as an HTML page."""

import math
from typing import NamedTuple

from tqdm import tqdm

from ..analysis.change_points import classify_change, find_largest_changes
from ..analysis.descriptive import compute_median, compute_quartiles
from ..storage.history import ArmKey, History, HistoryEntry
from ..storage.schema import StoredArm
from . import formatting, html, plots

HEADER = ("date", "commit", "median", "quartiles", "runs", "step", "")
MAX_LISTED_SAVES = 100  # of an arm; a test for a step takes a millisecond or two
_LATEST_COUNT = 30
_LARGEST_CHANGE_COUNT = 40
_EVENT_COUNT = 10  # of accepted saves, and again of saves with more diverged runs
_SPARKLINE_BARS = "▁▂▃▄▅▆▇█"


class Timeline(NamedTuple):
    """An arm's entries, the indices of those that are listed, and the rows of its table."""

    entries: list[HistoryEntry]
    listed_indices: list[int]
    rows: list[tuple[str, ...]]

    def format_omission_note(self) -> str:
        """Return which saves the table omits, or "" if it lists all."""
        if not (omitted_count := len(self.entries) - len(self.listed_indices)):
            return ""
        return (
            f"{omitted_count:,} of {len(self.entries):,} saves are neither listed nor tested for a step, and the plot "
            "has only their medians. --all includes them."
        )


def build_timelines(history: History, lists_all: bool = False) -> dict[ArmKey, Timeline]:
    """Return each arm's timeline, which lists at most MAX_LISTED_SAVES saves unless `lists_all` is set."""
    timelines = {}
    for key, entries in tqdm(history.items(), unit="arm", disable=None, delay=1, leave=False):
        is_complete = lists_all or len(entries) <= MAX_LISTED_SAVES
        indices = list(range(len(entries))) if is_complete else _select_indices(entries)
        rows = []
        for previous_index, index in zip([-1, *indices], indices, strict=False):
            if gap := index - previous_index - 1:
                rows.append((f"({gap:,} omitted)", *[""] * (len(HEADER) - 1)))
            rows.append(_format_row(entries, index))
        timelines[key] = Timeline(entries, indices, rows)
    return timelines


def render_text(timelines: dict[ArmKey, Timeline]) -> str:
    """Return a sparkline and a table for each arm."""
    blocks = []
    for (nodeid, arm), timeline in timelines.items():
        sparkline = _format_sparkline([timeline.entries[index] for index in timeline.listed_indices])
        table = formatting.format_table([HEADER, *timeline.rows])
        note = timeline.format_omission_note()
        blocks.append(formatting.join_nonempty("\n", f"{nodeid}, {arm}  {sparkline}", table, note) + "\n")
    return "\n".join(blocks)


def render_page(name: str, timelines: dict[ArmKey, Timeline]) -> str:
    """Return a page with a plot and a table for each arm of the baseline `name`."""
    arms = []
    for key, timeline in timelines.items():
        omitted_indices = set(range(len(timeline.entries))).difference(timeline.listed_indices)
        figure = plots.plot_history([entry.to_point() for entry in timeline.entries], omitted_indices)
        arms.append((key, timeline, figure))
    return html.render_template("history.html", name=name, arms=arms, header=HEADER)


def _select_indices(entries: list[HistoryEntry]) -> list[int]:
    """Return the first and the latest saves, the largest changes, and the latest that were accepted or diverged."""
    indices = range(len(entries))
    accepted = [index for index in indices if entries[index].accepted]
    diverged_counts = [entry.values.count(None) for entry in entries]
    diverged = [index for index in indices[1:] if diverged_counts[index] > diverged_counts[index - 1]]
    changed = find_largest_changes([entry.to_sample() for entry in entries], _LARGEST_CHANGE_COUNT)
    return sorted({0, *indices[-_LATEST_COUNT:], *changed, *accepted[-_EVENT_COUNT:], *diverged[-_EVENT_COUNT:]})


def _format_row(entries: list[HistoryEntry], index: int) -> tuple[str, ...]:
    entry = entries[index]
    sample = entry.to_sample()
    return (
        entry.date[:16],
        entry.commit,
        formatting.format_number(compute_median(sample)),
        " to ".join(map(formatting.format_number, compute_quartiles(sample))),
        formatting.format_sample_size(StoredArm(entry.arm, entry.values)),
        classify_change(entries[index - 1].to_sample(), sample) if index else "",
        "accepted" if entry.accepted else "",
    )


def _format_sparkline(entries: list[HistoryEntry]) -> str:
    """Return a bar for each entry's median, or "!" if it diverged."""
    medians = [compute_median(entry.to_sample()) for entry in entries]
    finite_medians = list(filter(math.isfinite, medians)) or [0.0]
    minimum = min(finite_medians)
    span = max(finite_medians) - minimum or 1
    max_index = len(_SPARKLINE_BARS) - 1
    return "".join(
        _SPARKLINE_BARS[round((median - minimum) / span * max_index)] if math.isfinite(median) else "!"
        for median in medians
    )
