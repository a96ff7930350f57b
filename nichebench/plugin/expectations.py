"""Reads a directory's expected.toml, which lists the cases whose expected verdicts are not just "supported".

[[test_file.test_name]]
cases = "F3 F7-*"     # all, if absent
profile = "quick"     # both, if absent
expect = ["supported", "inconclusive"]
reason = "..."
"""

import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from .. import validation
from . import marker
from .case_ids import is_id_match, parse_patterns
from .collection import get_base_name
from .options import PROFILES

FILE_NAME = "expected.toml"
EntryKey = tuple[str, ...]  # a test's file stem, its enclosing classes, and its function name


class Expectation(NamedTuple):
    verdicts: tuple[str, ...] = ("supported",)
    reason: str = ""


class Entry(NamedTuple):
    """One table of the file."""

    patterns: list[str]
    profiles: tuple[str, ...]
    expectation: Expectation


def get_entry_key(item: pytest.Item) -> EntryKey:
    class_names = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    return item.path.stem, *class_names, get_base_name(item)


def read_toml(path: Path) -> dict[str, Any]:
    """Return the file's root table, which is empty if the file does not exist."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot read {path} as TOML in UTF-8: {error}") from None


def load_entries(path: Path) -> dict[EntryKey, list[Entry]]:
    entries: dict[EntryKey, list[Entry]] = defaultdict(list)
    for key, table in _iterate_tables(read_toml(path), ()):
        try:
            entries[key].append(_parse_entry(key, table))
        except (TypeError, ValueError) as error:
            raise ValueError(format_entry_error(path, key, str(error))) from None
    return dict(entries)


def find_expectation(entries: Sequence[Entry], case_id: str, profile: str) -> Expectation | None:
    """Return the expectation of the last entry that matches `case_id` and `profile`, if any."""
    for entry in reversed(entries):
        if profile in entry.profiles and any(is_id_match(case_id, pattern) for pattern in entry.patterns):
            return entry.expectation
    return None


def format_entry_error(path: Path, key: EntryKey, message: str) -> str:
    return f"{path}, under {'.'.join(key)}: {message}"


def _iterate_tables(node: Any, key: EntryKey) -> Iterator[tuple[EntryKey, Any]]:
    if isinstance(node, list):
        yield from ((key, table) for table in node)
    elif isinstance(node, dict) and all(isinstance(value, dict | list) for value in node.values()):
        for name, value in node.items():
            yield from _iterate_tables(value, (*key, name))
    else:
        yield key, node


def _parse_entry(key: EntryKey, table: Any) -> Entry:
    if len(key) < 2 or not isinstance(table, dict):
        raise ValueError("each entry begins with its file and test, as in [[test_models.test_forest]]")
    for name in table:
        validation.require_choice("each key", name, ("cases", "profile", "expect", "reason"))
    if "profile" in table:
        validation.require_choice("profile", table["profile"], PROFILES)
    reason = table.get("reason", "")
    validation.require_instance("reason", reason, str, '"some text"')
    expectation = Expectation(tuple(marker.parse_verdicts(table.get("expect"), reason)), reason)
    if not (patterns := parse_patterns(table.get("cases", "*"))):
        raise ValueError(f"cases must have at least one pattern, not {table['cases']!r}")
    return Entry(patterns, (table["profile"],) if "profile" in table else PROFILES, expectation)
