"""Conversion of table cells to labels and numbers."""

from collections.abc import Callable
from numbers import Real
from typing import NoReturn

import numpy as np
import pandas as pd

from .labels import format_row, normalize_label

DIVERGED_PATTERN = r"[+-]?(?:nan|inf|infinity|∞)"
BLANK_CELLS = ("", "na", "n/a", "#n/a", "null", "none", "<na>", "-")
# Loggers clip infinity to the largest float. Well below that, the sum of squares in a variance overflows.
MAX_MAGNITUDE = 1e150
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_NUMBER_PATTERNS = {
    mark: rf"[+-]?(?=\{mark}?\d)(?:\d*|[1-9]\d{{0,2}}(?:\{group_mark}\d{{3}})+)(?:\{mark}\d*)?(?:e[+-]?\d+)?"
    for mark, group_mark in (".,", ",.")
}


def to_labels(column: pd.Series, normalize: Callable[[object], str] = normalize_label) -> pd.Categorical:
    """Return the text of each cell of `column`, which is "" for an empty one."""
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":  # a dict or list is not hashable
        column = column.map(normalize, na_action="ignore")
    codes, uniques = pd.factorize(column)
    label_codes, labels = pd.factorize(np.array([*map(normalize, uniques), ""], object))
    return pd.Categorical.from_codes(label_codes[codes], labels)


def to_numbers(cells: pd.DataFrame, decimal: str | None, separator: str) -> np.ndarray:
    """Return `cells` as floats: NaN for an empty cell, and infinity for a cell that marks a diverged run.

    All columns share one number format. `separator` is that of the file, and "," for any other source.
    """
    if all(map(pd.api.types.is_numeric_dtype, cells.dtypes)):
        numbers = cells.to_numpy(float, na_value=np.nan)
    else:
        numbers = _parse_cells(cells, decimal, separator)
    magnitudes = np.abs(numbers)
    return np.where((magnitudes >= MAX_MAGNITUDE) | np.isclose(magnitudes, _FLOAT32_MAX), np.inf, numbers)


def _parse_cells(cells: pd.DataFrame, decimal: str | None, separator: str) -> np.ndarray:
    flat_cells = pd.Series(cells.to_numpy(object).ravel(), dtype=object)
    if pd.api.types.infer_dtype(flat_cells) != "string":
        flat_cells = flat_cells.map(lambda cell: cell if isinstance(cell, Real) else str(cell), na_action="ignore")
    codes, uniques = pd.factorize(flat_cells.to_numpy(object))
    is_text = np.array([isinstance(cell, str) for cell in uniques], bool)
    texts = pd.Series(uniques, dtype=object)[is_text]

    def reject(code: int, cause: str) -> NoReturn:
        row, column = divmod(int(np.argmax(codes == code)), cells.shape[1])
        raise ValueError(
            f"{format_row(cells.index[row])} has {uniques[code]!r:.60} in column {cells.columns[column]!r}, {cause}"
        )

    numbers = np.full(len(uniques) + 1, np.nan)  # the last is for the code -1 of a null
    numbers[:-1][~is_text] = uniques[~is_text]
    texts = texts[texts != ""]
    if decimal != "," and separator == "," and pd.to_numeric(texts, errors="coerce").notna().all():
        numbers[texts.index] = texts.to_numpy().astype(float)  # to_numeric may miss the last bit
    else:
        numbers[texts.index] = _parse_formatted_numbers(texts, decimal, separator, reject)
    return numbers[codes].reshape(cells.shape)


def _parse_formatted_numbers(
    texts: pd.Series, decimal: str | None, separator: str, reject: Callable[[int, str], NoReturn]
) -> np.ndarray:
    """Parse `texts` with digit grouping, decimal commas and percentages.

    pandas' `thousands=` accepts a mark in any position and reads "0,5" as 5, so a pattern validates each format.
    """
    texts = texts.str.normalize("NFKC").str.strip().str.lower().str.replace("\u2212", "-")
    has_diverged = texts.str.fullmatch(DIVERGED_PATTERN).to_numpy(bool)
    is_number = ~texts.isin(BLANK_CELLS).to_numpy() & ~has_diverged
    texts = texts[is_number].replace({"true": "1", "false": "0"})
    texts = texts.str.replace(r"(?<=\d)[\s'\u2019](?=\d{3}(?:\D|$))|\s+(?=%)", "", regex=True)
    is_percent = texts.str.endswith("%")
    if is_percent.any() and not is_percent.all():
        reject(is_percent.idxmin(), "where other rows have a percentage")
    texts = texts.str.removesuffix("%")
    matches = {mark: texts.str.fullmatch(_NUMBER_PATTERNS[mark]) for mark in decimal or ".,"}
    if not decimal and matches["."].all() and matches[","].all():
        is_ambiguous = texts.str.contains(",")
        has_point = texts.str.contains(".", regex=False)
        # A locale that groups digits with points writes semicolons or tabs, and no point in a number below 1,000.
        if separator == ";" or (separator != "," and not has_point.all()):
            is_ambiguous |= has_point
        if is_ambiguous.any():
            reject(
                is_ambiguous.idxmax(),
                "whose separator may mark decimals or thousands: give decimal=',' or decimal='.'",
            )
    mark = max(matches, key=lambda mark: matches[mark].sum())
    if not matches[mark].all():
        reject(matches[mark].idxmin(), f"which is not a number with the decimal separator {mark!r}")
    digits = texts.str.replace("," if mark == "." else ".", "").str.replace(",", ".")
    numbers = np.where(has_diverged, np.inf, np.nan)
    numbers[is_number] = (digits + "e-2" if is_percent.any() else digits).to_numpy(object).astype(float)
    return numbers
