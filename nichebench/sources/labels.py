"""Normalization, matching and formatting of the labels and column names in tables of logged runs."""

import json
import re
import unicodedata
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import Any


def normalize_label(label: object) -> str:
    """Return the display form of a cell: text in NFC with collapsed whitespace, and "3" for the float 3.0."""
    if isinstance(label, dict):
        label = json.dumps({str(key): value for key, value in label.items()}, sort_keys=True, default=str)
    elif isinstance(label, float) and label.is_integer() and abs(label) < 1e16:
        label = int(label)
    return _collapse_whitespace(unicodedata.normalize("NFC", str(label)))


def strip_zero_fraction(label: str) -> str:
    """Return "3" for "3.0". Three zeros may be a digit group, so "3,000" is unchanged."""
    return re.sub(r"^(-?\d+)[.,]00?$", r"\1", label)


def fold_label(label: object) -> str:
    """Return the comparison key of `label`: NFKC, case-folded, with collapsed whitespace and no format characters."""
    text = unicodedata.normalize("NFKC", str(label))
    if not text.isascii():
        text = "".join(character for character in text if unicodedata.category(character) != "Cf")
    return _collapse_whitespace(text.casefold())


@lru_cache(maxsize=4096, typed=True)  # thousands of files share one header
def fold_column_name(name: object) -> str:
    """Return the comparison key of a column name, in which an underscore equals a space."""
    return fold_label(name).replace("_", " ")


def find_matches(name: object, candidates: Collection[Any], key: Callable[[object], str]) -> list[Any]:
    """Return the `candidates` that equal `name` or, if there are none, those with the same `key`."""
    exact_matches = [candidate for candidate in candidates if candidate == name]
    return exact_matches or [candidate for candidate in candidates if key(candidate) == key(name)]


def format_run(algorithm: str, task: str, seed: str) -> str:
    """Return the name of a run for error messages, omitting an empty `task` or `seed`."""
    text = repr(algorithm)
    if task:
        text += f" on {task!r}"
    if seed:
        text += f", seed {seed}"
    return text


def format_row(location: tuple[str, int]) -> str:
    """Return a table's index entry, a source name and a row number, for error messages."""
    source_name, row_number = location
    return f"row {row_number} of {source_name}" if source_name else f"row {row_number}"


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())
