"""Reads and writes the durations file, from which later runs take their test order and their remaining time."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
import pytest

from ..core.atomic_files import write_atomically
from . import options

COSTS_TABLE = "{}, with shared runs"  # is formatted with the profile, which alone names the table of durations
Tables = dict[str, dict[str, float]]  # seconds, by table name and node id


def load_durations(config: pytest.Config) -> dict[str, float]:
    """Return each test's stored duration in the current profile, by node id."""
    return _read_tables(options.get_durations_path(config)).get(config.option.nichebench_budget, {})


def load_costs(config: pytest.Config) -> dict[str, float]:
    """Return the time that each claim takes by itself. Its duration omits the runs that an earlier test computed."""
    tables = _read_tables(options.get_durations_path(config))
    profile = config.option.nichebench_budget
    return tables.get(profile, {}) | tables.get(COSTS_TABLE.format(profile), {})


def save_durations(config: pytest.Config, durations: Mapping[str, float], compute_seconds: Mapping[str, float]) -> Path:
    """Store each test's duration and each claim's cost, and return the path. Tests that did not run keep theirs."""
    path = options.get_durations_path(config)
    profile = config.option.nichebench_budget
    tables = _read_tables(path)
    costs = {nodeid: max(durations.get(nodeid, 0), seconds) for nodeid, seconds in compute_seconds.items()}
    for name, measured in ((profile, durations), (COSTS_TABLE.format(profile), costs)):
        tables[name] = tables.get(name, {}) | {nodeid: round(seconds, 1) for nodeid, seconds in measured.items()}
    write_atomically(path, msgspec.json.format(msgspec.json.encode(tables, order="sorted"), indent=1) + b"\n")
    return path


def _read_tables(path: Path) -> Tables:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Tables) if path.exists() else {}
    except (OSError, msgspec.MsgspecError) as error:
        raise ValueError(f"cannot read the durations in {path}: {error}") from None
