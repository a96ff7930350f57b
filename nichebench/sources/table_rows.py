"""Conversion of all sources to one long table, with the columns by, task, seed, step, value and selector."""

from collections.abc import Sequence
from itertools import groupby
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from .labels import fold_column_name, format_row, normalize_label, strip_zero_fraction
from .path_template import expand_template
from .table_cells import to_labels, to_numbers
from .table_header import MissingColumnError, find_column
from .table_parser import FileOptions, Table, convert_frame, read_file
from .table_roles import TEMPLATE_HINT, ColumnRoles, list_value_columns, reject_summary_rows, require_named_columns

MAX_ROWS = 20_000_000
EMPTY_LABEL = "(empty)"
RUN_KEYS = ["by", "task", "seed"]

_Part = tuple[str, Table, dict[str, str]]  # a source's name, its table, and the labels from its path


def read_rows(sources: Sequence[Any], roles: ColumnRoles, options: FileOptions) -> pd.DataFrame:
    """Return one row per value, indexed by source name and row number."""
    parts = [part for index, source in enumerate(sources) for part in _read_source(source, index, roles, options)]
    if (row_count := sum(len(table.cells) for _, table, _ in parts)) > MAX_ROWS:
        raise ValueError(f"the table has {row_count:,} rows, and the limit is {MAX_ROWS:,}")
    if len(parts) == 1:
        parts = [("", *parts[0][1:])]
    # Files of one layout are converted together, since each pandas call has a high fixed cost.
    groups = groupby(parts, lambda part: (list(part[1].cells.columns), part[1].separator, list(part[2])))
    rows = pd.concat([_to_long_format(_concatenate_parts(list(group)), roles, options.decimal) for _, group in groups])
    if not len(rows):
        raise ValueError("the table has no results")
    rows["task"] = _join_labels(rows, "task", roles.task)
    rows["by"] = _join_labels(rows, "by", roles.by) if roles.by else rows["by"]
    if not roles.by and len(parts) > 1 and rows["by"].nunique() == 1:
        raise ValueError(
            f"all files would be runs of one algorithm named {rows['by'].iloc[0]!r}: "
            f"give its column as by=, or {TEMPLATE_HINT}"
        )
    for role in RUN_KEYS:
        reject_summary_rows(rows[role], role, getattr(roles, role))
    return _resolve_empty_keys(rows[[*RUN_KEYS, "step", "value", "selector"]], roles)


def _read_source(source: Any, index: int, roles: ColumnRoles, options: FileOptions) -> list[_Part]:
    if isinstance(source, pd.DataFrame):
        return [(f"table {index + 1}", _select_columns(convert_frame(source), roles, {}), {})]
    if not isinstance(source, str | PathLike):
        raise TypeError(f"source must be a pandas data frame or a file path, got {source!r:.80}")
    files = expand_template(source)
    name_by_key = {fold_column_name(name): name for name in roles.names}
    parts, errors = [], []
    for path, fields in files:
        labels = {
            name_by_key[key]: text for name, text in fields.items() if (key := fold_column_name(name)) in name_by_key
        }
        required_columns = [name for name in roles.names if name not in labels]
        try:
            table = _select_columns(read_file(path, required_columns, roles.value, options), roles, labels)
        except (ValueError, ImportError) as error:
            errors.append(ValueError(f"cannot read {path}: {error}"))
            if not (isinstance(error, MissingColumnError) and roles.seed and set(roles.labels) <= set(labels)):
                raise errors[-1] from None
            table = Table(pd.DataFrame(columns=required_columns))
        if table.cells.empty and roles.seed and set(roles.labels) <= set(labels):  # the run ended before it logged
            table = Table(pd.DataFrame(np.nan, [1], table.cells.columns))
        if roles.value and not roles.has_seeds and len(table.cells) > 1 and fields != files[0][1]:
            _require_field_roles(fields, files[0][1], name_by_key)
        parts.append((str(path), table, labels))
    if len(errors) == len(files):
        raise errors[0]
    return parts


def _require_field_roles(fields: dict[str, str], first_fields: dict[str, str], name_by_key: dict[str, str]) -> None:
    for name, text in fields.items():
        if text != first_fields[name] and fold_column_name(name) not in name_by_key:
            raise ValueError(
                f"the template's field {name!r} has no role, so each row would count as a run: "
                "give it as seed=, task= or in by=, or replace it with *"
            )


def _select_columns(table: Table, roles: ColumnRoles, labels: dict[str, str]) -> Table:
    """Return the columns of `table` that may have a role, under the names in `roles`, except those in `labels`."""
    columns = table.cells.columns.tolist()
    if not columns:
        raise MissingColumnError("the table is empty")
    indices = {name: columns.index(find_column(columns, name)) for name in roles.names if name not in labels}
    label_keys = set(map(fold_column_name, labels))
    replaced_indices = [index for index, name in enumerate(columns) if fold_column_name(name) in label_keys]
    for index in replaced_indices:
        if len(set(to_labels(table.cells.iloc[:, index])) - {""}) > 1:
            raise ValueError(f"{columns[index]!r} is both a column and a field of the template: rename the field")
    assigned_indices = {*indices.values(), *replaced_indices}
    other_indices = sorted(set(range(len(columns))) - assigned_indices) if roles.checks_other_columns else []
    cells = table.cells.take([*indices.values(), *other_indices], axis=1)
    cells.columns = pd.Index([*indices, *(columns[index] for index in other_indices)], object, tupleize_cols=False)
    return Table(cells, table.separator)


def _concatenate_parts(parts: list[_Part]) -> Table:
    names, tables, labels = zip(*parts, strict=True)
    row_counts = [len(table.cells) for table in tables]
    cells = pd.concat([table.cells for table in tables])
    cells.index = pd.MultiIndex.from_arrays([pd.Categorical(names).repeat(row_counts), cells.index])
    for name in labels[0]:
        cells[name] = np.array([fields[name] for fields in labels], object).repeat(row_counts)
    return Table(cells, tables[0].separator)


def _to_long_format(table: Table, roles: ColumnRoles, decimal: str | None) -> pd.DataFrame:
    """Return one row per value. Each column of `by` and `task` is kept, as "by 0", "by 1" and so on."""
    cells = table.cells
    require_named_columns(cells, roles)
    value_columns = roles.value or list_value_columns(cells, roles)
    values = to_numbers(cells[value_columns], decimal, table.separator)
    rows = pd.DataFrame(
        {
            f"{role} {index}": to_labels(cells[name])
            for role in ("by", "task")
            for index, name in enumerate(getattr(roles, role))
        },
        index=cells.index,
    )
    rows["seed"] = to_labels(cells[roles.seed[0]], _normalize_seed) if roles.seed else ""
    has_content = (rows != "").any(axis=1).to_numpy() | ~np.isnan(values).all(axis=1)
    rows["step"] = to_numbers(cells[roles.step], decimal, table.separator)[:, 0] if roles.step else 0.0
    rows["selector"] = to_numbers(cells[roles.selector], decimal, table.separator)[:, 0] if roles.selector else np.nan
    rows = rows.take(np.tile(np.flatnonzero(has_content), len(value_columns)))
    rows["value"] = values[has_content].ravel("F")
    if not roles.by or roles.has_run_columns:
        names = to_labels(pd.Series(value_columns, dtype=object), _normalize_seed if roles.by else normalize_label)
        rows["seed" if roles.by else "by"] = names.repeat(has_content.sum())
    return rows


def _normalize_seed(cell: object) -> str:
    return strip_zero_fraction(normalize_label(cell))


def _join_labels(rows: pd.DataFrame, role: str, names: list[str]) -> Any:
    """Return one label per row from the columns of `role`, such as "resnet, 0.01"; distinct cells stay distinct."""
    if len(names) < 2:
        return rows[f"{role} 0"] if names else ""
    codes, combinations = pd.MultiIndex.from_frame(rows.filter(regex=rf"^{role} \d+$")).factorize()
    labels = [", ".join(filter(None, cells)) for cells in combinations]
    if len(set(labels)) < len(labels):
        labels = [
            ", ".join(f"{name}={cell}" for name, cell in zip(names, cells, strict=True) if cell)
            for cells in combinations
        ]
    return pd.Categorical.from_codes(codes, labels)


def _resolve_empty_keys(rows: pd.DataFrame, roles: ColumnRoles) -> pd.DataFrame:
    """Drop the rows that belong to no run and have no value; raise ValueError for a value that lacks a key."""
    has_value = rows["value"].notna().to_numpy()
    is_empty = {role: (rows[role] == "").to_numpy() for role in RUN_KEYS if getattr(roles, role)}
    # An unset option is a label, but a single row without one is a stray row.
    if roles.by and 1 < (is_empty["by"] & has_value).sum() < has_value.sum():
        rows = rows.assign(by=np.where(is_empty.pop("by"), EMPTY_LABEL, rows["by"].astype(object)))
    for role, is_missing in (is_empty | {"step": ~np.isfinite(rows["step"].to_numpy())}).items():
        if (is_invalid := is_missing & has_value).any():
            raise ValueError(
                f"{format_row(rows.index[is_invalid.argmax()])} has no value in column "
                f"{' or '.join(map(repr, getattr(roles, role)))}: fill it in, or remove the row"
            )
    return rows[~np.any([np.zeros(len(rows), bool), *is_empty.values()], axis=0)]
