"""Merges the results of a pytest session into a baseline."""

import dataclasses
import datetime
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from ..analysis.sample_comparison import are_comparable, compare_samples
from ..core.sample import Sample
from ..storage.baseline import list_unrecorded_entries, lock_baseline, write_baseline
from ..storage.baseline_entry import BaselineEntry
from ..storage.conversion import list_task_arms, to_gate_sample
from ..storage.history import History, HistoryEntry, load_history
from ..storage.node_ids import FileExists
from ..storage.schema import Results
from .matching import BaselineIndex, find_missing_arms, match_entries

IMPROVEMENT_ALPHA = 0.001  # a saved improvement with this p-value is accepted, so that losing it fails the gate


class BaselineUpdate(NamedTuple):
    """The outcome of merging a session's results into a baseline.

    Attributes:
        entries_by_nodeid: The new content of the baseline, by stored node id.
        new_history_entries: One for each arm that changed.
        kept_count: The number of arms that did not run, and keep their values.
        dropped_count: The number of missing arms whose removal was accepted.
        unaccepted_count: The number of saved arms whose values are not their accepted ones.
    """

    entries_by_nodeid: dict[str, list[BaselineEntry]]
    new_history_entries: list[HistoryEntry]
    kept_count: int
    dropped_count: int
    unaccepted_count: int


def update_baseline(path: Path, current: Results, accept: bool, file_exists: FileExists) -> BaselineUpdate:
    """Save the arms of `current` in the baseline at `path`, and keep those that did not run.

    With `accept`, the saved values become the accepted ones, and missing arms are dropped.
    """
    with lock_baseline(path) as baseline:
        history = load_history(path)
        update = _compute_update(baseline, history, current, accept, file_exists)
        history_entries = [*list_unrecorded_entries(baseline, history), *update.new_history_entries]
        write_baseline(path, update.entries_by_nodeid, current.provenance, history_entries)
    return update


def _compute_update(
    baseline: Results, history: History, current: Results, accept: bool, file_exists: FileExists
) -> BaselineUpdate:
    index = BaselineIndex(baseline, [case.nodeid for case in [*current.claims, *current.not_run]], file_exists)
    timestamp = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
    provenance = msgspec.structs.replace(current.provenance, date=timestamp)
    entries_by_nodeid = defaultdict[str, list[BaselineEntry]](list)
    new_history_entries = []
    matched_entries = set()
    for case in current.claims:
        nodeid = index.roots.to_stored(case.nodeid)
        samples = [_drop_curves(to_gate_sample(arm)) for arm in list_task_arms(case)]
        for sample, previous in zip(samples, match_entries(index.get_entries(case.nodeid), samples), strict=True):
            entry = BaselineEntry(sample)
            if previous is not None:
                matched_entries.add(previous)
                if not accept:
                    entry = _update_entry(previous, sample, history.get((nodeid, previous.latest.name), []))
            entries_by_nodeid[nodeid].append(entry)
            if previous is None or _has_changed(previous, entry):
                new_history_entries.append(entry.to_history_entry(nodeid, provenance))
    unaccepted_count = sum(entry.accepted is not None for entries in entries_by_nodeid.values() for entry in entries)

    unmatched_entries = index.find_unmatched_entries(matched_entries)
    dropped_keys = find_missing_arms(unmatched_entries, current) if accept else set()
    for (nodeid, name), entry in unmatched_entries.items():
        if (nodeid, name) not in dropped_keys:
            entries_by_nodeid[index.roots.to_stored(nodeid)].append(entry)
    return BaselineUpdate(
        entries_by_nodeid=entries_by_nodeid,
        new_history_entries=new_history_entries,
        kept_count=len(unmatched_entries) - len(dropped_keys),
        dropped_count=len(dropped_keys),
        unaccepted_count=unaccepted_count,
    )


def _drop_curves(sample: Sample) -> Sample:
    return dataclasses.replace(sample, curves=[], curve_label="", cost_label="")


def _update_entry(previous: BaselineEntry, sample: Sample, history_entries: Sequence[HistoryEntry]) -> BaselineEntry:
    """Return an entry for `sample` that keeps the accepted sample of `previous`, unless `sample` supersedes it."""
    accepted = previous.accepted or previous.latest
    if not are_comparable(previous.latest, sample) or _should_accept(sample, accepted):
        return BaselineEntry(sample)
    accepted_since = previous.accepted_since if previous.accepted else _format_last_save(history_entries)
    return BaselineEntry(sample, accepted, accepted_since)


def _should_accept(sample: Sample, accepted: Sample) -> bool:
    """Return whether `sample` contains all values of `accepted`, or is a significant improvement on it."""
    result = compare_samples(accepted, sample)
    if result.is_identical and len(sample.values) >= len(accepted.values):
        return True
    has_new_failures = result.newly_diverged_count or result.collapse
    return sample.direction.is_declared and result.p_better <= IMPROVEMENT_ALPHA and not has_new_failures


def _format_last_save(history_entries: Sequence[HistoryEntry]) -> str:
    """Return the day and the commit of the last entry, or "" if there is none."""
    if not history_entries:
        return ""
    last_entry = history_entries[-1]
    return " ".join(filter(None, (last_entry.date[: len("YYYY-MM-DD")], last_entry.commit)))


def _has_changed(previous: BaselineEntry, entry: BaselineEntry) -> bool:
    return (
        previous.latest.name != entry.latest.name
        or previous.latest.values != entry.latest.values
        or (previous.accepted is None) != (entry.accepted is None)
    )
