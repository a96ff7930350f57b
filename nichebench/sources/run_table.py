"""Validation of a long table's rows, and their grouping into one experiment per algorithm and task."""

import re
from collections.abc import Iterator
from typing import Literal

import numpy as np
import pandas as pd

from ..stats import MAX_SAMPLE_SIZE
from .labels import fold_label, format_row, format_run
from .logged import LoggedExperiment, LoggedRun
from .run_curves import Curve, CurveReader, MissingPolicy
from .table_roles import ColumnRoles
from .table_rows import EMPTY_LABEL, RUN_KEYS

DuplicatePolicy = Literal["refuse", "first", "last", "mean"]
_ROW_KEYS = [*RUN_KEYS, "step"]
_RunsByArm = dict[tuple[str, str], list[tuple[str, LoggedRun]]]  # by algorithm and task: each seed and its run


def build_experiments(
    rows: pd.DataFrame, roles: ColumnRoles, reader: CurveReader, duplicates: DuplicatePolicy
) -> tuple[list[LoggedExperiment], list[str]]:
    """Return one experiment per algorithm and task, and notes on dropped, merged or unbalanced runs."""
    notes: list[str] = []
    rows = rows.copy()
    for role in RUN_KEYS:
        rows[role] = _merge_case_variants(rows, role, roles, notes)
    algorithms = list(rows["by"].cat.categories)
    if EMPTY_LABEL in algorithms:
        notes.append(f"The rows that have no {' or '.join(map(str, roles.by))} form the algorithm {EMPTY_LABEL}.")
    if not roles.step:
        rows = _resolve_missing_values(rows, roles, reader.missing, notes)
    if roles.has_seeds:
        rows = _resolve_duplicates(rows, duplicates, notes)
    rows["seed"] = rows["seed"].cat.reorder_categories(sorted(rows["seed"].cat.categories, key=_get_seed_sort_key))
    rows = rows.reset_index(drop=True).sort_values(_ROW_KEYS, kind="stable")
    runs_by_arm = _read_curves(rows, reader) if roles.step else _read_values(rows)
    if not runs_by_arm:
        raise ValueError("the table has no results")
    notes += reader.list_notes() + _describe_imbalance(runs_by_arm, algorithms)
    experiments = []
    for (name, task), entries in runs_by_arm.items():
        if len(entries) > MAX_SAMPLE_SIZE:
            raise ValueError(
                f"{name!r} has {len(entries):,} runs on one task, and the limit is {MAX_SAMPLE_SIZE:,}. "
                "If the rows are points of curves, give seed= and step=."
            )
        seeds, runs = zip(*entries, strict=True)
        experiments.append(
            LoggedExperiment(
                name=name,
                task=task,
                measure=str(roles.value[0]) if roles.by and not roles.has_run_columns else "value",
                runs=runs,
                seeds=seeds if roles.has_seeds else None,
                step_label=str(roles.step[0]) if roles.step else "",
                notes=" ".join(notes),
            )
        )
    return experiments, notes


def _merge_case_variants(rows: pd.DataFrame, role: str, roles: ColumnRoles, notes: list[str]) -> pd.Categorical:
    """Merge the labels of `role` that differ only in case; raise ValueError unless the seeds show that they are one."""
    codes, labels = pd.factorize(rows[role])
    group_codes, folded_labels = pd.factorize(np.array([fold_label(label) for label in labels], object))
    merged = pd.Categorical.from_codes(
        group_codes[codes], np.asarray(labels, object)[np.unique(group_codes, return_index=True)[1]]
    )
    if len(folded_labels) < len(labels):
        largest_group = np.bincount(group_codes).argmax()
        variants = " and ".join(map(repr, np.asarray(labels, object)[group_codes == largest_group]))
        has_collision = rows.assign(**{role: merged}).duplicated(_ROW_KEYS).sum() > rows.duplicated(_ROW_KEYS).sum()
        if not roles.has_seeds or has_collision:
            raise ValueError(f"{variants} differ only in case: use one spelling, or distinct names")
        notes.append(f"Labels that differ only in case, such as {variants}, were merged.")
    return merged


def _resolve_missing_values(
    rows: pd.DataFrame, roles: ColumnRoles, missing: MissingPolicy, notes: list[str]
) -> pd.DataFrame:
    if roles.has_seeds and rows["value"].isna().any():
        value_counts = rows.groupby(RUN_KEYS, observed=True)["value"].transform("count").to_numpy()
        if value_counts.max() <= 1:  # each run logged the value once, and its other rows hold other metrics
            is_first = ~rows.duplicated(RUN_KEYS).to_numpy()
            rows = rows[rows["value"].notna().to_numpy() | ((value_counts == 0) & is_first)]
    is_missing = rows["value"].isna().to_numpy()
    if not is_missing.any():
        return rows.copy()
    if missing == "refuse":
        first_row = rows.iloc[is_missing.argmax()]
        raise ValueError(
            f"{is_missing.sum():,} values are empty, first that of {format_run(*first_row[RUN_KEYS])} "
            f"in {format_row(first_row.name)}. "
            "Give missing='drop' if they were never measured, or missing='diverged' if those runs failed."
        )
    notes.append(f"{is_missing.sum():,} empty values were {'dropped' if missing == 'drop' else 'counted as diverged'}.")
    return rows[~is_missing].copy() if missing == "drop" else rows.fillna({"value": np.inf})


def _resolve_duplicates(rows: pd.DataFrame, duplicates: DuplicatePolicy, notes: list[str]) -> pd.DataFrame:
    """Return one row per run and step. Rows that fill different columns of one step are not duplicates."""
    if not rows.duplicated(_ROW_KEYS).any():
        return rows
    repeated_rows = max(
        (rows[rows[column].notna().to_numpy()] for column in ("value", "selector")),
        key=lambda filled_rows: filled_rows.duplicated(_ROW_KEYS).sum(),
    )
    is_duplicate = repeated_rows.duplicated(_ROW_KEYS).to_numpy()
    if is_duplicate.any() and duplicates == "refuse":
        duplicate = repeated_rows.iloc[is_duplicate.argmax()]
        original = (repeated_rows[_ROW_KEYS] == duplicate[_ROW_KEYS]).all(axis=1).idxmax()
        locations = f"rows {original[1]} and {duplicate.name[1]}"
        if original[0]:
            locations = f"{format_row(original)} and {format_row(duplicate.name)}"
        raise ValueError(
            f"{format_run(*duplicate[RUN_KEYS])} appears in {locations}, "
            f"and {is_duplicate.sum():,} rows repeat a run in all. "
            "If another column distinguishes them, give it as task=, step= or in by=; "
            "or give duplicates='first', 'last' or 'mean'."
        )
    if is_duplicate.any():
        notes.append(f"{is_duplicate.sum():,} rows repeated a run, of which the {duplicates} was taken.")
    groups = rows.groupby(_ROW_KEYS, observed=True, sort=False, as_index=False, dropna=False)
    return groups[["value", "selector"]].agg("first" if duplicates == "refuse" else duplicates)


def _split_rows(rows: pd.DataFrame, keys: list[str]) -> Iterator[tuple[tuple[str, ...], slice]]:
    """Yield the labels and the slice of each group of `rows`, which are sorted by `keys`."""
    starts = np.flatnonzero(~rows.duplicated(keys).to_numpy()).tolist()
    labels = rows[keys].iloc[starts].itertuples(index=False, name=None)
    return zip(labels, map(slice, starts, [*starts[1:], len(rows)]), strict=True)


def _read_values(rows: pd.DataFrame) -> _RunsByArm:
    no_values = np.empty(0)
    runs = [LoggedRun(value, None, no_values) for value in rows["value"].tolist()]
    entries = list(zip(rows["seed"].tolist(), runs, strict=True))
    return {(name, task): entries[span] for (name, task), span in _split_rows(rows, ["by", "task"])}


def _read_curves(rows: pd.DataFrame, reader: CurveReader) -> _RunsByArm:
    points = rows[["step", "value", "selector"]].to_numpy(float)
    curves_by_task: dict[str, dict[tuple[str, ...], Curve]] = {}
    runs_by_arm: _RunsByArm = {}
    for key, span in _split_rows(rows, RUN_KEYS):
        run_points = points[span][np.isfinite(points[span, 0])]
        curves_by_task.setdefault(key[1], {})[key] = Curve(format_run(*key), *run_points.T)
        runs_by_arm[key[0], key[1]] = []
    for curves in curves_by_task.values():
        for (name, task, seed), run in zip(curves, reader.read_task(list(curves.values())), strict=True):
            if run is not None:
                runs_by_arm[name, task].append((seed, run))
    return {key: entries for key, entries in runs_by_arm.items() if entries}


def _describe_imbalance(runs_by_arm: _RunsByArm, algorithms: list[str]) -> list[str]:
    """Return notes on algorithms that have no runs left, and on unequal run counts."""
    remaining_names = {name for name, _ in runs_by_arm}
    notes = [f"No run of {name} is left." for name in algorithms if name not in remaining_names]
    run_counts = {key: len(entries) for key, entries in runs_by_arm.items()}
    smallest = min(run_counts, key=run_counts.__getitem__)
    if run_counts[smallest] < (max_run_count := max(run_counts.values())):
        label = " on ".join(filter(None, smallest))
        notes.append(f"The runs on a task number from {run_counts[smallest]:,} ({label}) to {max_run_count:,}.")
    return notes


def _get_seed_sort_key(label: str) -> tuple[int, int | str]:
    return (0, int(label)) if re.fullmatch(r"-?[0-9]{1,30}", label) else (1, label)
