"""Conversion of JSON and JSON lines to a data frame."""

import json
from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .labels import fold_column_name

_parse_json = partial(json.loads, parse_constant=lambda _: np.inf)  # Python's NaN is a diverged run, unlike null


def parse_json_table(text: str, required_columns: Collection[str], value_columns: Collection[str]) -> pd.DataFrame:
    """Parse JSON lines, an array of objects or one object. A nested key becomes the column "outer.inner"."""
    required_keys = set(map(fold_column_name, required_columns))
    try:
        document = _parse_json(text if text.strip() else "[]")
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        # One array with the same line numbers is parsed in one call, and an error names the original line.
        lines = "\n".join(f"{line}," if line.strip() else line for line in text.rstrip().split("\n"))
        document = _parse_json(f"[{lines[:-1]}]")
    if isinstance(document, dict):
        return _convert_object(document, required_keys, set(map(fold_column_name, value_columns)))
    if not _is_record_list(document):
        raise ValueError("each row must be one JSON object")
    is_nested = text.count("{") > len(document)
    return pd.DataFrame([_flatten_record(row, required_keys) for row in document] if is_nested else document)


def _convert_object(document: dict[str, Any], required_keys: set[str], value_keys: set[str]) -> pd.DataFrame:
    """Return the rows of an object that holds a list of rows, a list for each column, or one run's results."""
    if all(isinstance(column, dict) and "0" in column for column in document.values()):  # DataFrame.to_json
        return pd.DataFrame({name: pd.Series(column) for name, column in document.items()})
    record = _flatten_record(document, required_keys)
    lists = {name: cell for name, cell in record.items() if isinstance(cell, list) and cell}
    value_lists = [cell for name, cell in lists.items() if not value_keys or fold_column_name(name) in value_keys]
    nested_tables = [
        pd.DataFrame([_flatten_record(row, required_keys) for row in cell])
        for cell in lists.values()
        if _is_record_list(cell)
    ]
    nested_tables = [table for table in nested_tables if value_keys <= set(map(fold_column_name, table.columns))]
    if len(nested_tables) == 1 and not value_keys & set(map(fold_column_name, record)):
        table = nested_tables[0]
    elif value_lists:
        lengths = set(map(len, value_lists))
        table = pd.DataFrame({name: pd.Series(cell) for name, cell in lists.items() if len(cell) in lengths})
    else:
        return pd.DataFrame([record])
    constants = {name: cell for name, cell in record.items() if fold_column_name(name) in required_keys}
    return table.assign(**{name: [cell] * len(table) for name, cell in constants.items() if name not in table})


def _is_record_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(row, dict) for row in value)


def _flatten_record(record: dict[str, Any], required_keys: set[str], prefix: str = "") -> dict[str, Any]:
    """Unlike `pandas.json_normalize`, this keeps an object that is itself a required column, as a label."""
    cells: dict[str, Any] = {}
    for key, cell in record.items():
        if isinstance(cell, dict):
            cells |= _flatten_record(cell, required_keys, f"{prefix}{key}.")
        if not isinstance(cell, dict) or fold_column_name(prefix + key) in required_keys:
            cells[prefix + key] = cell
    return cells
