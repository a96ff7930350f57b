"""Loads and serializes results files, which are strict JSON."""

import json
from numbers import Real
from pathlib import Path

import msgspec
import numpy as np

from ..core.exceptions import ResultsError
from .migrations import migrate_results
from .schema import FORMAT_VERSION, Results


def load_results(path: Path) -> Results:
    """Return the migrated content of the results file or baseline at `path`.

    Raises:
        ResultsError: If the file cannot be read, has another format version, or does not match the schema.
    """
    try:
        content = json.loads(path.read_bytes())
        if isinstance(content, dict) and content.get("format", FORMAT_VERSION) != FORMAT_VERSION:
            raise ValueError(f"its format is {content['format']!r}, and this nichebench reads format {FORMAT_VERSION}")
        return migrate_results(msgspec.convert(content, Results))
    except OSError as error:
        raise ResultsError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise ResultsError(f"cannot read {path} as nichebench results: {error}") from None


def load_all_results(path: Path) -> list[Results]:
    """Return the results in a file, in a directory's results.json, or else in all of its JSON files."""
    if not path.is_dir():
        return [load_results(path)]
    if not (paths := list(path.glob("results.json")) or sorted(path.glob("*.json"))):
        raise ResultsError(f"the directory {path} holds no results file")
    return list(map(load_results, paths))


def load_final_results(path: Path) -> Results:
    """Return the results at `path`, or raise a `ResultsError` if they are a pytest session's intermediate results."""
    results = load_results(path)
    if results.running:
        raise ResultsError(f"{path} is from a pytest run that is still going, or was killed: let one finish first")
    return results


def serialize_results(results: Results, indent: int = -1) -> str:
    """Return the text of a results file. A negative `indent` gives one line without spaces."""
    return msgspec.json.format(encode_json(results), indent=indent) + "\n"


def encode_json(value: object) -> str:
    """Return `value` as compact JSON. It may contain Structs and NumPy scalars."""
    return msgspec.json.encode(value, enc_hook=_to_builtin).decode()


def _to_builtin(value: object) -> object:
    """Convert a NumPy scalar, or a subclass of `str` or `Real`, which users often pass as names and numbers."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, Real):
        return float(value)
    raise TypeError(f"a stored value must be a string or a number, got {value!r:.80}")
