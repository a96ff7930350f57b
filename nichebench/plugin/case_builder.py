"""Builds the record of a case that has not run yet, from its test, its markers and expected.toml."""

import inspect
import shlex

import msgspec
import pytest

from ..storage.schema import Case
from . import expectations, marker, options
from .case_ids import get_case_id
from .collection import get_base_name, get_nodeid
from .payload import copy_through_json
from .state import get_run_state

_STORED_FIELDS = (
    "statement",
    "source",
    "published",
    "reading",
    "audits",
    "holds_with",
    "expect",
    "reason",
    "headline",
    "margin",
)


def build_case(item: pytest.Item) -> Case:
    """Return the case of `item`. Raise a TypeError or a ValueError if its marker or its expectation is invalid."""
    profile = item.config.option.nichebench_budget
    fields = marker.parse_fields(item, profile)
    catalog = get_run_state(item.config).catalog
    expectation = catalog.find_expectation(item, profile) if catalog else None
    if expectation and fields["expect"]:
        raise ValueError(f"both the claim marker and {expectations.FILE_NAME} set expect for this case: remove one")
    if not fields["expect"]:
        expectation = expectation or expectations.Expectation(reason=fields["reason"])
        fields |= {"expect": list(expectation.verdicts), "reason": expectation.reason}
    stored_fields = {name: value for name, value in fields.items() if name in _STORED_FIELDS}
    return copy_through_json(msgspec.structs.replace(_build_minimal_case(item), **stored_fields))


def build_placeholder_case(item: pytest.Item) -> Case:
    """Return the case of `item`, without the marker's fields if they are invalid."""
    try:
        return build_case(item)
    except (TypeError, ValueError):  # the fixture raises it again, as this test's error
        return _build_minimal_case(item)


def _build_minimal_case(item: pytest.Item) -> Case:
    description = inspect.getdoc(getattr(item, "function", None)) or get_base_name(item)
    case = Case(
        nodeid=get_nodeid(item),
        verdict="not run",
        arms=[],
        statement=description.partition("\n")[0],
        line=item.location[1] or 0,
    )
    if (case_id := get_case_id(item)) != case.name:
        case.written_id = case_id
    case.command = _build_command(item)
    return case


def _build_command(item: pytest.Item) -> str:
    """Return the shell command that runs only this case."""
    flags = options.get_flags(item.config)
    if not marker.is_in_profile(item, flags["budget"]):
        flags["budget"] = "paper"
    arguments = [get_nodeid(item), *options.format_flags(flags)]
    return f"{item.config.getini('nichebench_command')} {shlex.join(arguments)}"
