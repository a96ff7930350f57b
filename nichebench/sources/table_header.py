"""Location of a table's header among its first rows, and of named columns in that header."""

import difflib
import re
import statistics
from collections.abc import Collection, Sequence
from typing import Any

from .labels import find_matches, fold_column_name
from .table_cells import BLANK_CELLS, DIVERGED_PATTERN

HEADER_SEARCH_ROWS = 30
UNNAMED_PREFIX = "Unnamed: "  # as in pandas
_DATA_CELL = re.compile(rf"[-+\d.,% ]+(?:e[-+]?\d+)?|{DIVERGED_PATTERN}|{'|'.join(BLANK_CELLS[1:])}", re.IGNORECASE)


class MissingColumnError(ValueError):
    """The table is empty, or lacks a required column."""


def find_column(columns: Collection[Any], name: object) -> Any:
    """Return the only one of `columns` that matches `name`, or raise ValueError."""
    matches = find_matches(name, columns, fold_column_name)
    if len(matches) > 1:
        raise ValueError(f"the table has several columns named {name!r}: rename all but one")
    if matches:
        return matches[0]
    names = list(map(str, columns))
    if close_matches := difflib.get_close_matches(str(name), names, n=1):
        raise MissingColumnError(f"there is no column {name!r}; did you mean {close_matches[0]!r}?")
    listing = ", ".join(f"{name!r:.60}" for name in names[:30]) + (", ..." if len(names) > 30 else "")
    raise MissingColumnError(f"there is no column {name!r}; the columns are {listing}")


def to_column_names(cells: Sequence[str]) -> list[str]:
    return [cell.strip() or f"{UNNAMED_PREFIX}{index}" for index, cell in enumerate(cells)]


def count_matches(cells: Sequence[str], required_columns: Sequence[str]) -> int:
    """Count the `required_columns` that the row `cells` names."""
    keys = {fold_column_name(cell) for cell in to_column_names(cells) if len(cell) < 1000}
    return sum(fold_column_name(name) in keys for name in required_columns)


def find_header_index(rows: Sequence[Sequence[str]], required_columns: Sequence[str]) -> int:
    """Return the index of the header: the first row with the most `required_columns` that is not a title."""
    widths = {
        index: max(column for column, cell in enumerate(cells) if cell.strip())
        for index, cells in enumerate(rows)
        if "".join(cells).strip()
    }
    if not widths:
        raise MissingColumnError("the file is empty")
    named_columns = [name for name in required_columns if not str(name).startswith(UNNAMED_PREFIX)]
    match_counts = {index: count_matches(rows[index], named_columns) for index in widths}
    if max_match_count := max(match_counts.values()):
        return max(widths, key=lambda index: (match_counts[index] == max_match_count, widths[index] > 0))
    # A title is narrower than the data, or is followed by another row of text only.
    min_width = statistics.median_low(widths.values())
    header_index, *later_indices = (index for index, width in widths.items() if width >= min_width)
    for index in later_indices:
        if any(_DATA_CELL.fullmatch(cell.strip()) for cell in rows[index]):
            break
        header_index = index
    return header_index
