"""Validates a user's arrays, tensors and pandas objects, and converts them to NumPy arrays."""

import unicodedata
from datetime import date, time, timedelta
from typing import Any

import numpy as np

MAX_LISTED_COLUMNS = 10


def to_float32_table(name: str, values: Any) -> np.ndarray:
    """Return the argument `name` as a float32 copy with at least two axes, or raise ValueError."""
    import pandas as pd

    if isinstance(values, pd.DataFrame | pd.Series):
        _validate_column_types(name, pd.DataFrame(values))
    try:
        array = _to_numpy(values)
        if array.dtype.kind in "cMm":
            raise TypeError(f"got dtype {array.dtype}")
        with np.errstate(over="ignore"):
            if array.dtype == object:
                array = np.where(pd.isna(array), np.nan, array)
            array = array.astype(np.float32, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a table of real numbers: {error}") from None
    if array.ndim == 0 or array.size == 0:
        raise ValueError(f"{name} must have at least one row and one column, got shape {array.shape}")
    is_missing = ~np.isfinite(array.reshape(len(array), -1))
    hint = ""
    if isinstance(values, pd.DataFrame) and is_missing.any():
        hint = f". See {_format_columns(values.columns[is_missing.any(axis=0)])}"
    _validate_no_missing_rows(name, is_missing.any(axis=1), hint)
    return array[:, None] if array.ndim == 1 else array


def to_labels(name: str, values: Any) -> np.ndarray:
    """Return the argument `name` as class labels (m,), or raise ValueError."""
    import pandas as pd

    labels = _to_numpy(values)
    if labels.ndim == 0 or labels.size != len(labels) or not len(labels):
        raise ValueError(f"{name} must have one label per row, got shape {labels.shape}")
    labels = labels.ravel()
    _validate_no_missing_rows(name, pd.isna(labels))
    if labels.dtype.kind in "OSUT":
        _validate_label_spellings(name, labels)
    if labels.dtype.kind == "f" and (labels % 1).any():
        raise ValueError(f"{name} must contain class labels, got non-integer numbers: use nb.Regression")
    return labels


def _to_numpy(values: Any) -> np.ndarray:
    if hasattr(values, "detach"):  # a torch tensor
        values = values.detach().cpu()
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(object), np.nan)
    return np.asarray(values)


def _validate_column_types(name: str, frame: Any) -> None:
    """Raise ValueError for a column of categories, text or times.

    That includes values that look numeric: postal codes, for example, would silently be treated as quantities.
    """
    categorical_columns = []
    for column_name, column in frame.items():
        value_types = set(map(type, column)) if column.dtype.kind in "OSU" else set()
        if column.dtype == "category" or any(issubclass(value_type, str | bytes) for value_type in value_types):
            categorical_columns.append(column_name)
        elif column.dtype.kind in "Mm" or any(
            issubclass(value_type, date | time | timedelta) for value_type in value_types
        ):
            raise ValueError(
                f"{name} has times in the column {column_name!r}. Convert them to numbers, or drop the column."
            )
    if not categorical_columns:
        return
    if name.endswith("x"):
        hint = f"Encode them with x = pd.get_dummies(x, columns={categorical_columns}), before you split off held_out"
    else:
        hint = "Use nb.Classification for labels"
    raise ValueError(
        f"{name} has categories or text in {_format_columns(categorical_columns)}. {hint}. "
        "If they are quantities, convert them with pd.to_numeric."
    )


def _format_columns(column_names: Any) -> str:
    listed = ", ".join(map(repr, column_names[:MAX_LISTED_COLUMNS]))
    if len(column_names) > MAX_LISTED_COLUMNS:
        listed += " and more"
    return f"the columns {listed}" if len(column_names) > 1 else f"the column {listed}"


def _validate_no_missing_rows(name: str, is_missing: np.ndarray, hint: str = "") -> None:
    if is_missing.any():
        location = f"{is_missing.sum()} rows, first in row {is_missing.argmax()}"
        raise ValueError(f"{name} has missing or infinite values in {location}{hint}")


def _validate_label_spellings(name: str, labels: np.ndarray) -> None:
    """Raise ValueError for blank labels, and for distinct labels that are equal after normalization.

    They are not merged, since only the user knows whether "cat" and "Cat " are one class.
    """
    variants_by_text: dict[str, list[object]] = {}
    for label in dict.fromkeys(labels.tolist()):
        variants_by_text.setdefault(_normalize_label(label), []).append(label)
    if "" in variants_by_text:
        _validate_no_missing_rows(name, np.array([label in variants_by_text[""] for label in labels.tolist()]))
    for variants in variants_by_text.values():
        if len(variants) > 1:
            raise ValueError(
                f"{name} has the labels {', '.join(map(repr, variants))}, which differ only in case, spacing or type. "
                "Spell them identically, or use integer labels if they are different classes."
            )


def _normalize_label(label: object) -> str:
    """Return the label as case-folded NFKC text, without invisible characters or redundant whitespace."""
    text = unicodedata.normalize("NFKC", label.decode(errors="replace") if isinstance(label, bytes) else str(label))
    visible_text = "".join(character for character in text if unicodedata.category(character) != "Cf")
    return " ".join(visible_text.casefold().split())
