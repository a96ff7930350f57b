"""Parses values that were measured elsewhere, from any container."""

import math
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from ..stats import MAX_SAMPLE_SIZE
from .function import to_float

PADDING_ODDS = 1000  # trailing NaN count as padding if the odds against diverged runs all coming last are this high


def parse_sequence(values: Any, parameter: str) -> list[float]:
    """Return `values` as floats. NaN means a diverged run; raise if it may mean a missing one."""
    is_table = hasattr(values, "isna") or hasattr(values, "null_count") or np.ma.is_masked(values)
    items = list(islice(_select_column(values, parameter), MAX_SAMPLE_SIZE + 1))
    if not 0 < len(items) <= MAX_SAMPLE_SIZE:
        raise ValueError(f"{parameter} must hold from 1 to {MAX_SAMPLE_SIZE:,} values, not {'more' if items else 0}")
    numbers = [_parse_number(item, parameter) for item in items]
    is_nan = np.isnan(numbers)
    is_padded = (
        is_nan[-is_nan.sum() :].all() and math.comb(len(is_nan), int(is_nan.sum())) >= PADDING_ODDS and is_nan.sum() > 1
    )
    if is_nan.any() and (is_table or is_padded):
        raise ValueError(
            f"{is_nan.sum()} of the {len(is_nan)} values of {parameter} are empty or NaN, "
            "which may mean missing or diverged. "
            "Drop runs that are missing, as with .dropna(); make diverged ones infinite, as with .fillna(float('inf'))."
        )
    return numbers


def _select_column(values: Any, parameter: str) -> Any:
    shape = tuple(getattr(values, "shape", ()))
    if len(shape) == 2 and shape[1] != 1:
        example = (
            f"{parameter}[{next(iter(values.columns), 'name')!r}]"
            if hasattr(values, "columns")
            else f"{parameter}[:, 0]"
        )
        raise ValueError(
            f"{parameter} has {shape[1]} columns, and a side has one value for each run: choose one, as {example}"
        )
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(float), np.nan).ravel()
    if hasattr(values, "detach"):  # a tensor, which may be on a GPU or in a graph
        values = values.detach()
    elif hasattr(values, "__array__"):
        values = np.asarray(values)
    return values[:, 0] if len(shape) == 2 else values


def _parse_number(item: Any, parameter: str) -> float:
    if item is None or type(item).__name__ == "NAType":
        return math.nan
    if not isinstance(item.item() if getattr(item, "ndim", None) == 0 else item, Real):
        raise TypeError(f"{parameter} must hold one number for each run, not {item!r:.80}")
    return to_float(item)
