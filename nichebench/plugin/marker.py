"""Identifies claim tests, and parses and validates their `claim` markers."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import pytest

from .. import validation
from ..stats import MAX_SAMPLE_SIZE, VERDICTS
from .case_ids import is_item_match
from .options import PROFILES

FIELDS = (
    "statement",
    "source",
    "published",
    "reading",
    "audits",
    "holds_with",
    "expect",
    "reason",
    "quick",
    "most_runs",
    "negligible",
    "published_runs",
    "headline",
    "alpha",
    "margin",
)
HELP = f"claim({', '.join(FIELDS)}, cases): describe a statistical claim (nichebench)."
_PER_PROFILE_FIELDS = ("expect", "reason", "most_runs")  # each may be a dict with a value for each profile


def is_claim(item: object) -> bool:
    return _has_plugin_fixture(item, "claim")


def is_claim_or_exhibit(item: object) -> bool:
    return is_claim(item) or _has_plugin_fixture(item, "exhibit")


def is_in_profile(item: pytest.Item, profile: str) -> bool:
    return profile == "paper" or is_item_match(item, _merge_markers(item).get("quick", "*"))


def is_headline(item: pytest.Item) -> bool:
    return _merge_markers(item).get("headline") is True


def get_arguments(mark: pytest.Mark) -> dict[str, Any]:
    """Return the marker's positional and keyword arguments by name."""
    return dict(zip(FIELDS, mark.args, strict=False)) | dict(mark.kwargs)


def parse_fields(item: pytest.Item, profile: str) -> dict[str, Any]:
    """Return the validated marker fields of a case in `profile`. `expect` is empty if no marker sets it."""
    fields = _merge_markers(item)
    for name in fields:
        validation.require_choice("each argument of the claim marker", name, FIELDS)
    expect = _select_profile_value(fields, "expect", profile)
    fields["reason"] = _select_profile_value(fields, "reason", profile) or ""
    fields["expect"] = [] if expect is None else parse_verdicts(expect, fields["reason"])
    fields["most_runs"] = _select_profile_value(fields, "most_runs", profile)
    fields = {"published_runs": 1, "negligible": None} | fields
    for name in ("most_runs", "holds_with", "published_runs"):
        if fields.get(name) is not None:
            validation.require_integer(name, fields[name], maximum=MAX_SAMPLE_SIZE if name == "most_runs" else math.inf)
    for name in ("statement", "source", "reading", "audits", "reason"):
        validation.require_instance(name, fields.get(name, ""), str, '"some text"')
    validation.require_instance("headline", fields.get("headline", False), bool, "True")
    if "alpha" in fields:
        validation.require_range("alpha", fields["alpha"], 1e-9, 0.25)
    if fields.get("margin") is not None:
        validation.require_gate_margin(fields["margin"])
        fields["margin"] = float(fields["margin"])
    fields["published"] = _parse_published(fields.get("published", {}))
    fields.pop("quick", None)
    return fields


def parse_verdicts(expect: Any, reason: object) -> list[str]:
    """Return `expect` as a list of verdicts. Any verdict other than "supported" requires a `reason`."""
    verdicts = [expect] if isinstance(expect, str) or not isinstance(expect, Iterable) else list(expect)
    for verdict in verdicts or [None]:
        validation.require_choice("each verdict in expect", verdict, VERDICTS)
    verdicts = list(map(str, verdicts))
    if verdicts != ["supported"] and not reason:
        raise ValueError(f"expect={verdicts} has a verdict other than 'supported', so the claim needs a reason")
    return verdicts


def _has_plugin_fixture(item: object, name: str) -> bool:
    """Return whether `item` uses this plugin's fixture, and not another project's fixture of the same `name`."""
    fixture_info = getattr(item, "_fixtureinfo", None)
    definitions = fixture_info.name2fixturedefs.get(name) if fixture_info else None
    return definitions[-1].func.__module__ == __package__ if definitions else False


def _merge_markers(item: pytest.Item) -> dict[str, Any]:
    """Return the arguments of all markers that apply to `item`. Case-specific markers override general ones."""
    parameter_marks = getattr(getattr(item, "callspec", None), "marks", ())

    def is_case_specific(mark: pytest.Mark) -> bool:
        return "cases" in mark.kwargs or any(mark is parameter_mark for parameter_mark in parameter_marks)

    outermost_first = list(item.iter_markers("claim"))[::-1]
    fields: dict[str, Any] = {}
    for mark in sorted(outermost_first, key=is_case_specific):
        if not is_item_match(item, mark.kwargs.get("cases", "*")):
            continue
        arguments = get_arguments(mark)
        for name in _PER_PROFILE_FIELDS:  # a value for one profile does not override the other profile's
            if isinstance(arguments.get(name), dict) and name in fields:
                inherited = fields[name] if isinstance(fields[name], dict) else dict.fromkeys(PROFILES, fields[name])
                arguments[name] = inherited | arguments[name]
        fields |= arguments
    fields.pop("cases", None)
    return fields


def _select_profile_value(fields: dict[str, Any], name: str, profile: str) -> Any:
    value = fields.get(name)
    if not isinstance(value, dict):
        return value
    for key in value:
        validation.require_choice(f"each key of {name}", key, PROFILES)
    return value.get(profile)


def _parse_published(published: object) -> dict[str, float | str]:
    figures = published if isinstance(published, dict) else {"": published}
    return {str(label): _parse_figure(value) for label, value in figures.items()}


def _parse_figure(value: object) -> float | str:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        return str(value)
    return int(value) if isinstance(value, Integral) else float(value)
