"""Parses a command's result, from a file or a printed line, into what a function of the seed would return."""

import contextlib
import csv
import io
import json
import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .function import VALUE

logger = logging.getLogger("nichebench")
Result = float | dict[str, float | list[float]]
RESULT_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv")
_NUMBER = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)"
_NAMED_NUMBER = re.compile(rf"([^\W\d][\w ./@-]{{0,80}}?) *[:=]\s*({_NUMBER})%?(?:[,;]?\s+|[,;](?!\d)|$)", re.I)


def parse_result_line(line: str) -> Result:
    """Return the result in `line`: a number, JSON, or pairs such as `loss=0.1, accuracy: 0.9`."""
    if re.fullmatch(_NUMBER, line, re.I):
        return float(line)
    with contextlib.suppress(json.JSONDecodeError):
        return _convert_document(json.loads(line))
    if not line or _NAMED_NUMBER.sub("", line):
        raise ValueError("expected a number, a JSON object, or pairs such as `loss=0.1 accuracy=0.9`")
    pairs = _NAMED_NUMBER.findall(line)
    _require_unique_names([name for name, _ in pairs])
    return {name: float(number) for name, number in pairs}


def read_result_file(path: Path) -> Result:
    """Return the numbers and curves in a JSON, JSON lines or CSV file."""
    text, suffix = path.read_text("utf-8-sig"), path.suffix.lower()
    if suffix == ".json":
        return _convert_document(json.loads(text))
    if suffix == ".jsonl":
        return _convert_document([json.loads(line) for line in text.splitlines() if line.strip()])
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    header, *rows = [row for row in csv.reader(io.StringIO(text), delimiter=delimiter) if row] or [[]]
    names = [name.strip() for name in header]
    _require_unique_names(names)
    if any(len(row) != len(names) for row in rows):
        raise ValueError(f"expected {len(names)} cells in every row, as in the header")
    decimal = "," if delimiter == ";" else "."
    parsed_rows = [[_parse_cell(cell.strip().replace(decimal, ".")) for cell in row] for row in rows]
    return _convert_document([dict(zip(names, row, strict=True)) for row in parsed_rows])


def _parse_cell(cell: str) -> float | str:
    return float(cell) if re.fullmatch(_NUMBER, cell, re.I) else cell


def _require_unique_names(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        raise ValueError("two results have the same name")


def _convert_document(document: object) -> Result:
    if (number := _to_number(document)) is not None:
        return number
    if not (results := _collect_results(document, "")):
        raise ValueError("it holds no number or curve")
    return results


def _collect_results(value: object, name: str) -> dict[str, float | list[float]]:
    """Return the numbers and curves in `value`, with nested keys joined by dots. Anything else is omitted."""
    if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        value = value[0] if len(value) == 1 else _to_columns(value)
    if isinstance(value, dict):
        children = (_collect_results(child, f"{name}.{key}" if name else key) for key, child in value.items())
        return {key: result for child in children for key, result in child.items()}
    if isinstance(value, list):
        points = [number for number in map(_to_number, value) if number is not None]
        return {name or VALUE: points} if points and len(points) == len(value) else {}
    return {} if (number := _to_number(value)) is None else {name: number}


def _to_columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[object]]:
    """Return each column without its empty cells, which belong to the steps at which it was not logged."""
    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        cells = [row[name] for row in rows if name in row]
        filled = [cell for cell in cells if cell not in ("", None)]
        # pandas and JavaScript write NaN as an empty cell, so the last number may precede a divergence.
        if 0 < len(filled) < len(cells) and cells[: len(filled)] == filled:
            logger.warning("the result %r is omitted: it ends in empty cells. Write nan if the run diverged", name)
        else:
            columns[name] = filled
    return columns


def _to_number(value: object) -> float | None:
    """Return a JSON number as a float. Strict JSON writers quote NaN and the infinities; other strings are omitted."""
    if isinstance(value, int | float) or (isinstance(value, str) and re.fullmatch("nan|-?inf(inity)?", value, re.I)):
        return float(value)
    return None
