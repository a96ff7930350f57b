"""Reading one table from a data frame, or from a CSV, Excel, Parquet or JSON file."""

import csv
import io
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from .labels import normalize_label
from .table_header import (
    HEADER_SEARCH_ROWS,
    UNNAMED_PREFIX,
    MissingColumnError,
    count_matches,
    find_header_index,
    to_column_names,
)
from .table_json import parse_json_table

MAX_FILE_BYTES = 2 * 10**9
SEPARATORS = "\t;|,"  # the comma is last, since it also occurs in numbers and titles


class Table(NamedTuple):
    cells: pd.DataFrame  # indexed by 1-based row number
    separator: str = ","


class FileOptions(NamedTuple):
    decimal: str | None
    encoding: str
    sheet: str | None


def convert_frame(frame: pd.DataFrame) -> Table:
    """Return `frame` as a table, in which an index is a column unless it consists of unnamed integers."""
    if frame.index.names == [None] and not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.rename_axis(f"{UNNAMED_PREFIX}0")
    cells = frame.reset_index(drop=not any(name is not None and name not in frame for name in frame.index.names))
    cells.index += 1
    return Table(cells)


def read_file(path: Path, required_columns: Sequence[str], value_columns: Sequence[str], options: FileOptions) -> Table:
    """Return the table in `path`. The cells of a delimited text file are all strings."""
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(f"the file has {size / 1e9:.1f} GB, and the limit is {MAX_FILE_BYTES / 1e9:g} GB")
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return _read_workbook(path, required_columns, options.sheet)
    if suffix in (".parquet", ".pq"):
        return convert_frame(pd.read_parquet(path))
    try:
        text = path.read_text(options.encoding)
    except UnicodeError as error:
        raise ValueError(f"it is not {options.encoding} text: save it as UTF-8, or give encoding= ({error})") from None
    if "\0" in text[:4]:
        raise ValueError(f"it is not {options.encoding} text: save it as UTF-8, or give encoding='utf-16'")
    if suffix in (".jsonl", ".ndjson", ".json"):
        return convert_frame(parse_json_table(text, required_columns, value_columns))
    return _parse_delimited_text(text, required_columns)


def _read_workbook(path: Path, required_columns: Sequence[str], sheet: str | None) -> Table:
    try:
        grids = _read_sheets(path)
    except CalamineError as error:
        raise ValueError(f"it is not a valid workbook ({error})") from None
    if sheet is not None and sheet not in grids:
        raise ValueError(f"there is no sheet {sheet!r}; the sheets are {list(grids)}")
    tables, match_counts = {}, {}
    for name, grid in grids.items():
        rows = [list(map(normalize_label, row)) for row in grid.head(HEADER_SEARCH_ROWS).to_numpy()]
        if sheet in (None, name) and any(map(any, rows)):
            index = find_header_index(rows, required_columns)
            cells = grid.set_axis(grid.index + 1).set_axis(to_column_names(rows[index]), axis=1)
            tables[name], match_counts[name] = cells.iloc[index + 1 :], count_matches(rows[index], required_columns)
    if not tables:
        raise MissingColumnError("the file is empty")
    names = [name for name in tables if match_counts[name] == max(match_counts.values())]
    if len(names) > 1 and match_counts[names[0]] == len(required_columns):
        raise ValueError(f"each of the sheets {names} may hold the results: give sheet=")
    return Table(tables[names[0]])


def _read_sheets(path: Path) -> dict[str, pd.DataFrame]:
    """Return each sheet's cells. Unlike `pandas.read_excel`, this repeats a merged cell in each row that it spans."""
    grids, supports_merges = {}, path.suffix.lower() != ".ods"
    with CalamineWorkbook.from_path(path) as workbook:
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=supports_merges)
            rows = sheet.to_python(skip_empty_area=False)
            for (first_row, column), (last_row, _) in sheet.merged_cell_ranges if supports_merges else ():
                for row in rows[first_row + 1 : last_row + 1]:
                    row[column : column + 1] = rows[first_row][column : column + 1]
            grids[name] = pd.DataFrame(rows, dtype=object)
    return grids


def _parse_delimited_text(text: str, required_columns: Sequence[str]) -> Table:
    lines = [line[: csv.field_size_limit()] for line in islice(io.StringIO(text), HEADER_SEARCH_ROWS)]
    separator, header_index = _find_layout(lines, required_columns)
    header = _split_line(lines[header_index], separator)
    grid = pd.read_csv(
        io.StringIO(text),
        sep=separator,
        skiprows=header_index,
        names=range(len(header) + 1),  # a row may end with a separator
        dtype=object,
        na_filter=False,
        low_memory=len(text) > 10**7,  # chunks have a fixed cost, which dominates for a small file
        skip_blank_lines=False,
        skipinitialspace=True,
    ).to_numpy()
    row_numbers = np.arange(len(grid)) + header_index + 1
    if (is_too_long := grid[:, -1] != "").any():
        raise ValueError(f"line {row_numbers[is_too_long.argmax()]} has more cells than the header")
    is_data = (grid != grid[0]).any(axis=1)  # concatenated files repeat the header
    columns = pd.Index(to_column_names(grid[0, :-1]), object)
    cells = pd.DataFrame(grid[is_data, :-1], row_numbers[is_data], columns, dtype=object)
    return Table(cells, separator if len(header) > 1 else ",")


def _find_layout(lines: list[str], required_columns: Sequence[str]) -> tuple[str, int]:
    """Return the separator and the header's line index."""
    for separator in SEPARATORS if lines and len(required_columns) > 1 else "":
        if count_matches(_split_line(lines[0], separator), required_columns) == len(required_columns):
            return separator, 0
    scores = {}
    for separator in SEPARATORS:
        rows = [_split_line(line, separator) for line in lines]
        index = find_header_index(rows, required_columns)
        body = [cells for cells in rows[index:] if cells]
        is_delimited = len(rows[index]) > 1 and 2 * sum(len(cells) > 1 for cells in body) > len(body)
        # Below a title, a row without letters is a single column's number with a decimal comma.
        is_delimited &= index == 0 or any(map(str.isalpha, lines[index]))
        scores[separator, index] = count_matches(rows[index], required_columns), is_delimited
    return max(scores, key=scores.__getitem__)


def _split_line(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
