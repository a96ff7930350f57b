"""A baseline's history: an append-only JSON Lines file with one entry for each change of an arm's values."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from ..core.direction import Direction
from ..core.exceptions import ResultsError
from ..core.sample import Sample
from .results_file import encode_json
from .schema import HistoryPoint, NonEmptyValues

ArmKey = tuple[str, str]  # the node id and the arm's name


class HistoryEntry(Struct, omit_defaults=True):
    """One line of a history file. The field names are its JSON keys."""

    date: str
    commit: str
    nodeid: str
    arm: str
    values: NonEmptyValues
    first_seed: int | None = None
    higher_is_better: bool | None = None  # None if no direction was declared
    accepted: bool = False

    def to_point(self) -> HistoryPoint:
        """Return the values, labeled with the commit or else the date."""
        return HistoryPoint(label=self.commit or self.date, values=self.values, accepted=self.accepted)

    def to_sample(self) -> Sample:
        """Return the values as a sample with their first seed and direction."""
        direction = Direction.from_flag(self.higher_is_better)
        return Sample(self.arm, self.values, direction=direction, first_seed=self.first_seed)


History = dict[ArmKey, list[HistoryEntry]]


def get_history_path(baseline_path: Path) -> Path:
    """Return the path of the history file of the baseline at `baseline_path`."""
    return baseline_path.with_suffix(".history.jsonl")


def load_history(baseline_path: Path) -> History:
    """Return each arm's entries, sorted by date since a git merge may reorder the lines. A missing file has none."""
    path = get_history_path(baseline_path)
    history: History = defaultdict(list)
    for line_number, line in _read_lines(path).items():
        try:
            entry = msgspec.json.decode(line, type=HistoryEntry)
        except msgspec.DecodeError as error:
            raise ResultsError(f"cannot read line {line_number} of {path}: {error}") from None
        history[entry.nodeid, entry.arm].append(entry)
    return {key: sorted(history[key], key=lambda entry: entry.date) for key in sorted(history)}


def serialize_history(baseline_path: Path, new_entries: Iterable[HistoryEntry]) -> str:
    """Return the text of the history file with `new_entries` appended."""
    lines = [*_read_lines(get_history_path(baseline_path)).values(), *map(encode_json, new_entries)]
    return "".join(f"{line}\n" for line in lines)


def _read_lines(path: Path) -> dict[int, str]:
    """Return the non-blank lines by line number."""
    try:
        text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
    except UnicodeDecodeError as error:
        raise ResultsError(f"cannot read {path} as UTF-8: {error}") from None
    return {line_number: line for line_number, line in enumerate(text.split("\n"), 1) if line.strip()}
