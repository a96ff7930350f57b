"""The data that a test report carries from the process that ran the test to the controller."""

from typing import TypeVar

import msgspec
from msgspec import Struct

from ..storage import results_file
from ..storage.schema import Case, Exhibit, Paper, Scope, StoredFinding

Record = TypeVar("Record", Case, Exhibit)


class PilotTarget(Struct):
    """The file and the entry to which a piloted case's expectation is written."""

    path: str
    key: tuple[str, ...]
    profiles_by_case: dict[str, list[str]]  # every case id of the test, with the profiles that run it


class RunPlan(Struct):
    """What a process collected. An xdist controller collects nothing, so each process sends this once."""

    cases: dict[str, Case]  # by pytest's node id, which may have xdist's group suffix
    queued_nodeids: list[str]  # of all claims and exhibits
    excluded_cases: list[Case]  # deselected by the profile
    scope: Scope
    papers: list[Paper]
    stored_findings: dict[str, StoredFinding]


class Payload(Struct, omit_defaults=True):
    run_plan: RunPlan | None = None
    case: Case | None = None
    exhibit: Exhibit | None = None
    pilot_target: PilotTarget | None = None
    compute_seconds: float = 0  # of the runs that the claim used, cached or not


def copy_through_json(record: Record) -> Record:
    """Return `record` as the controller will decode it, so that an invalid user value fails its test and not pytest."""
    try:
        return msgspec.json.decode(results_file.encode_json(record), type=type(record))
    except (TypeError, ValueError, OverflowError, msgspec.MsgspecError) as error:
        raise ValueError(f"cannot serialize the {type(record).__name__.lower()} for the report: {error}") from None
