"""Locates, loads, locks and writes baseline files, together with their histories."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from ..core import file_locks
from ..core.atomic_files import write_together
from ..core.exceptions import ResultsError
from .baseline_entry import BaselineEntry, list_baseline_entries
from .history import History, HistoryEntry, get_history_path, load_history, serialize_history
from .results_file import load_final_results, load_results, serialize_results
from .schema import FORMAT_VERSION, Case, Provenance, Results

LOCK_TIMEOUT_SECONDS = 3 * file_locks.EXPIRY_SECONDS
GIT_FILES = {".gitattributes": b"*.history.jsonl merge=union\n", ".gitignore": b"*.lock\n*.tmp\n"}


def get_baseline_path(data_directory: Path, name: str) -> Path:
    """Return the path of the baseline `name` under `data_directory`, or raise a `ResultsError` for an invalid name."""
    if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
        raise ResultsError(f"a baseline's name must be made of letters, digits and . _ + -, not {name!r}")
    return data_directory / "baselines" / f"{name.removesuffix('.json')}.json"


def load_baseline(path: Path) -> Results:
    """Return the baseline at `path`. If it is missing, the `ResultsError` lists the existing baselines."""
    if not path.exists():
        names = ", ".join(sorted(sibling.stem for sibling in path.parent.glob("*.json"))) or "none"
        raise ResultsError(f"there is no baseline {path.stem!r} in {path.parent}; existing baselines: {names}")
    return load_final_results(path)


def is_baseline(results: Results) -> bool:
    """Return whether `results` are a baseline. A pytest session's results differ in having statements."""
    return bool(results.claims) and all(case.verdict == "tracked" and not case.statement for case in results.claims)


def load_complete_history(path: Path) -> History:
    """Return the history of the baseline at `path`, including the values that only the baseline file holds."""
    history = load_history(path)
    for entry in list_unrecorded_entries(load_baseline(path), history):
        history.setdefault((entry.nodeid, entry.arm), []).append(entry)
    return history


def list_unrecorded_entries(baseline: Results, history: History) -> list[HistoryEntry]:
    """Return history entries for the values of `baseline` that `history` lacks, such as those saved before it began."""
    unrecorded_entries = []
    for case in baseline.claims:
        for entry in list_baseline_entries(case):
            recorded_entries = history.get((case.nodeid, entry.latest.name), [])
            if all(recorded.values != entry.latest.values for recorded in recorded_entries):
                unrecorded_entries.append(entry.to_history_entry(case.nodeid, baseline.provenance))
    return unrecorded_entries


@contextlib.contextmanager
def lock_baseline(path: Path) -> Iterator[Results]:
    """Lock the baseline at `path` against other processes, and yield its content, which is empty if it is missing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not (release := file_locks.acquire_lock(path, LOCK_TIMEOUT_SECONDS)):
        raise TimeoutError(
            f"cannot save {path}: after {LOCK_TIMEOUT_SECONDS:g} s, a running process still holds "
            f"{path.name}{file_locks.LOCK_SUFFIX}, which contains its host and pid"
        )
    try:
        yield load_results(path) if path.exists() else Results(FORMAT_VERSION, Provenance(), claims=[])
    finally:
        release()


def write_baseline(
    path: Path,
    entries_by_nodeid: Mapping[str, Sequence[BaselineEntry]],
    provenance: Provenance,
    new_history_entries: Iterable[HistoryEntry],
) -> None:
    """Replace the baseline at `path` and extend its history, both or neither. The caller must hold `lock_baseline`."""
    cases = [
        Case(nodeid, verdict="tracked", arms=[entry.to_stored_arm() for entry in entries_by_nodeid[nodeid]])
        for nodeid in sorted(entries_by_nodeid)
    ]
    # Only the history stores what changes with every save, so that git can merge the saves of two branches.
    options = {name: value for name, value in provenance.options.items() if name != "seed"}
    baseline = Results(FORMAT_VERSION, replace(provenance, commit="", date="", options=options), claims=cases)
    contents = {path.with_name(name): text for name, text in GIT_FILES.items() if not path.with_name(name).exists()}
    contents[get_history_path(path)] = serialize_history(path, new_history_entries).encode()
    contents[path] = serialize_results(baseline, indent=1).encode()
    write_together(contents)
