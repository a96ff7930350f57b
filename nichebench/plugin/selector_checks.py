"""Finds the test names and case patterns, in markers and in expected.toml, that match no collected test."""

import difflib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from . import marker
from .case_ids import get_case_id, is_id_match, is_item_match, parse_patterns
from .collection import Collection, get_base_name, get_parent_nodeid
from .expectations import Entry, EntryKey

MAX_LISTED_CASES = 20


def check_marker_patterns(collection: Collection, items: list[pytest.Item]) -> Iterator[str]:
    """Yield an error for each `quick=` or `cases=` pattern in the markers of `items` that matches no case."""
    checked_markers = set()
    for item in filter(marker.is_claim, items):
        for owner, mark in item.iter_markers_with_node("claim"):
            marker_key = get_parent_nodeid(owner), get_base_name(owner), id(mark)
            if marker_key in checked_markers or not (owner is item or collection.is_fully_collected(owner)):
                continue
            checked_markers.add(marker_key)
            arguments = marker.get_arguments(mark)
            for field in arguments.keys() & {"quick", "cases"}:
                cases = collection.list_cases(item) if owner is item else list(collection.iterate_items(owner))
                location = f"{field}= on {get_base_name(owner)}"
                yield from _check_patterns(location, parse_patterns(arguments[field]), cases, _is_marker_match)


def check_entries(collection: Collection, directory: Path, key: EntryKey, entries: list[Entry]) -> Iterator[str]:
    """Yield an error if `key` names no claim in `directory`, and for each pattern in `entries` that matches no case."""
    path = directory / f"{key[0]}.py"
    if not path.exists():
        yield f"there is no file {path.name}{_suggest_name(key[0], [file.stem for file in directory.glob('*.py')])}"
    nodes: list[Any] = [collection.modules[path]] if path in collection.modules else []
    for name in key[1:]:
        if not nodes or (not isinstance(nodes[0], pytest.Item) and nodes[0].nodeid not in collection.children):
            return  # this run did not collect it
        children = collection.children.get(nodes[0].nodeid, [])
        if not (nodes := [child for child in children if get_base_name(child) == name]):
            yield f"there is no test {name}{_suggest_name(name, list(map(get_base_name, children)))}"
            return
    if not marker.is_claim(nodes[0]):
        yield f"{key[-1]} is not a test that uses the `claim` fixture"
        return
    for entry in entries:
        cases = [case for case in nodes if any(marker.is_in_profile(case, profile) for profile in entry.profiles)]
        yield from _check_patterns("cases", entry.patterns, cases, _is_entry_match)


def _check_patterns(
    location: str, patterns: list[str], cases: list[pytest.Item], is_match: Callable[[pytest.Item, str], bool]
) -> Iterator[str]:
    for pattern in patterns:
        if not any(is_match(case, pattern) for case in cases):
            yield f"{pattern!r} in {location} matches no case; {_describe_cases(cases)}"


def _is_marker_match(case: pytest.Item, pattern: str) -> bool:
    return is_item_match(case, [pattern])


def _is_entry_match(case: pytest.Item, pattern: str) -> bool:
    return is_id_match(get_case_id(case), pattern)


def _describe_cases(cases: list[pytest.Item]) -> str:
    case_ids = list(filter(None, dict.fromkeys(map(get_case_id, cases))))
    if not case_ids:
        return "there are none to choose"
    ellipsis = ", ..." if len(case_ids) > MAX_LISTED_CASES else ""
    return f"the cases are {', '.join(case_ids[:MAX_LISTED_CASES])}{ellipsis}"


def _suggest_name(name: str, candidates: list[str]) -> str:
    close_matches = difflib.get_close_matches(name, candidates, n=1)
    return f"; did you mean {close_matches[0]}?" if close_matches else ""
