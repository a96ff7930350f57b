"""The regression gate: compares the results of a pytest session with a baseline."""

from collections.abc import Iterator, Mapping, Sequence

from .. import validation
from ..analysis.sample_comparison import are_comparable, compare_samples, compute_median
from ..core.exceptions import ResultsError
from ..core.sample import Sample
from ..storage.baseline_entry import BaselineEntry
from ..storage.conversion import list_task_arms, to_gate_sample
from ..storage.history import ArmKey, History, HistoryEntry
from ..storage.node_ids import FileExists
from ..storage.provenance import list_differences
from ..storage.schema import Case, Change, Gate, HistoryPoint, Results
from .classification import ArmTest, classify_arms
from .matching import BaselineIndex, find_missing_arms, match_entries, suggest_renames

MAX_HISTORY_POINTS = 30  # stored with a changed arm
# Version 1 had only the unpaired test. Version 2 tested only for a shift and for diverged runs, and stopped early.
RULE_VERSION = 3


def compare_results(
    baseline: Results,
    current: Results,
    baseline_name: str,
    margin: float | None = None,
    file_exists: FileExists = lambda file: False,
    history: History | None = None,
) -> Gate:
    """Return the status of every arm of `current` and of `baseline`.

    Args:
        baseline: A baseline, or the results of an earlier session.
        current: The results to check.
        baseline_name: Names `baseline` in messages.
        margin: The fraction of the baseline's values by which an arm may be worse, unless its case has a margin.
        file_exists: Tells a deleted test file from a changed root directory.
        history: The history of `baseline`.

    Raises:
        ResultsError: If an arm is not comparable with its baseline, or has too few runs to fail.
    """
    validation.require_gate_margin(margin)
    cases = {case.nodeid: case for case in [*current.not_run, *current.claims]}
    index = BaselineIndex(baseline, cases, file_exists)
    history = {(index.roots.to_current(nodeid), name): entries for (nodeid, name), entries in (history or {}).items()}
    changes: list[Change] = []
    tests: list[ArmTest] = []
    matched_entries: set[BaselineEntry] = set()
    for nodeid, case in cases.items():
        if case.verdict == "error":
            changes.append(_build_error_change(case))
            matched_entries.update(index.get_entries(nodeid))  # the error stands for all of the case's arms
        elif case.verdict != "not run":
            case_margin = margin if case.margin is None else case.margin
            samples = list(map(to_gate_sample, list_task_arms(case)))
            for sample, entry in zip(samples, match_entries(index.get_entries(nodeid), samples), strict=True):
                if entry is None:
                    changes.append(_build_new_arm_change(nodeid, sample))
                    continue
                _validate_comparable(nodeid, entry, sample, baseline_name)
                matched_entries.add(entry)
                history_entries = history.get((nodeid, entry.latest.name), [])
                tests += _run_arm_tests(nodeid, entry, sample, case_margin, history_entries)
    new_keys = [(change.nodeid, change.arm) for change in changes if change.status == "new"]
    changes += _build_unmatched_changes(index.find_unmatched_entries(matched_entries), new_keys, current, cases)
    return Gate(
        baseline=baseline_name,
        changes=changes + classify_arms(tests),
        differences=list_differences(baseline.provenance, current.provenance),
        partial=current.partial,
        rule=RULE_VERSION,
    )


def _validate_comparable(nodeid: str, entry: BaselineEntry, sample: Sample, baseline_name: str) -> None:
    if not are_comparable(entry.latest, sample):
        raise ResultsError(
            f"{sample.name!r} of {nodeid} changed its measure or direction since {baseline_name}: "
            "to accept that, use --nichebench-accept"
        )


def _run_arm_tests(
    nodeid: str, entry: BaselineEntry, sample: Sample, margin: float | None, history_entries: Sequence[HistoryEntry]
) -> list[ArmTest]:
    points = [history_entry.to_point() for history_entry in history_entries[-MAX_HISTORY_POINTS:]]
    return [
        ArmTest(
            nodeid=nodeid,
            current=sample,
            baseline=baseline_sample,
            result=compare_samples(baseline_sample, sample, margin),
            is_drift_test=baseline_sample is entry.accepted,
            accepted_since=entry.accepted_since,
            history=points or [HistoryPoint("baseline", entry.latest.values)],
        )
        for baseline_sample in entry.samples
    ]


def _build_error_change(case: Case) -> Change:
    note = _get_first_line(case.message)
    return Change(case.nodeid, arm="", status="error", before=None, after=None, p=None, fails=True, note=note)


def _build_new_arm_change(nodeid: str, sample: Sample) -> Change:
    median = compute_median(sample.values, sample.direction)
    return Change(nodeid, arm=sample.name, status="new", before=None, after=median, p=None)


def _build_unmatched_changes(
    unmatched_entries: Mapping[ArmKey, BaselineEntry],
    new_keys: Sequence[ArmKey],
    current: Results,
    cases: Mapping[str, Case],
) -> Iterator[Change]:
    """Yield "missing" for each unmatched entry that should have run, and "not run" for the others."""
    missing_keys = find_missing_arms(unmatched_entries, current)
    renames = suggest_renames(sorted(missing_keys), new_keys)
    for key, entry in unmatched_entries.items():
        nodeid, name = key
        is_missing = key in missing_keys
        if is_missing and nodeid in cases and cases[nodeid].verdict == "not run":
            note = _get_first_line(cases[nodeid].message) or "it was skipped"
        else:
            note = f"renamed to {renames[key]}?" if key in renames else ""
        yield Change(
            nodeid=nodeid,
            arm=name,
            status="missing" if is_missing else "not run",
            before=compute_median(entry.latest.values, entry.latest.direction),
            after=None,
            p=None,
            fails=is_missing,
            note=note,
        )


def _get_first_line(message: str) -> str:
    return message.strip().partition("\n")[0]
