"""The ids of parametrized cases, and the shell-style patterns that select them."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

import pytest

_ESCAPE_SEQUENCE = re.compile(r"\\(\\|x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})")


def get_case_id(item: pytest.Item) -> str:
    """Return the case id as the user wrote it, without pytest's escapes for non-ASCII characters."""
    if item.config.getini("disable_test_id_escaping_and_forfeit_all_rights_to_community_support"):
        return _get_escaped_id(item)
    return _ESCAPE_SEQUENCE.sub(_unescape_character, _get_escaped_id(item))


def parse_patterns(patterns: str | Iterable[str]) -> list[str]:
    """Return `patterns` as a list. A string is split at whitespace."""
    return list(map(str, patterns)) if isinstance(patterns, list | tuple) else str(patterns).split()


def is_id_match(case_id: str, pattern: str) -> bool:
    return case_id == pattern or fnmatchcase(case_id, pattern)


def is_item_match(item: pytest.Item, patterns: str | Iterable[str]) -> bool:
    """Return whether any of `patterns` matches the item's case id, as written or as pytest escaped it."""
    return any(
        is_id_match(get_case_id(item), pattern) or is_id_match(_get_escaped_id(item), pattern)
        for pattern in parse_patterns(patterns)
    )


def _get_escaped_id(item: pytest.Item) -> str:
    return getattr(getattr(item, "callspec", None), "id", "")


def _unescape_character(match: re.Match[str]) -> str:
    character = "\\" if match[1] == "\\" else chr(min(int(match[1][1:], 16), 0x10FFFF))
    return character if character.isprintable() else match[0]
