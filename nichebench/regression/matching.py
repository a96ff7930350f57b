"""Matches the arms of a pytest session with the entries of a baseline."""

import difflib
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from ..core.sample import Sample
from ..storage.baseline_entry import BaselineEntry, list_baseline_entries
from ..storage.history import ArmKey
from ..storage.node_ids import FileExists, find_root_mapping
from ..storage.schema import Results

MAX_RENAME_CANDIDATES = 50  # for each missing arm
MIN_RENAME_SIMILARITY = 0.5

_ANONYMOUS_NAME = re.compile(r"(<lambda>|a|b)( \(\d+\))?")


class BaselineIndex:
    """A baseline's entries by current node id.

    Attributes:
        roots: Translates between the node ids of `baseline` and `current_nodeids`.
    """

    def __init__(self, baseline: Results, current_nodeids: Iterable[str], file_exists: FileExists) -> None:
        self.roots = find_root_mapping((case.nodeid for case in baseline.claims), current_nodeids, file_exists)
        self._entries = {self.roots.to_current(case.nodeid): list_baseline_entries(case) for case in baseline.claims}

    def get_entries(self, nodeid: str) -> list[BaselineEntry]:
        """Return the entries of the case `nodeid`. A case that the baseline lacks has none."""
        return self._entries.get(nodeid, [])

    def find_unmatched_entries(self, matched_entries: Collection[BaselineEntry]) -> dict[ArmKey, BaselineEntry]:
        """Return the entries that are not among `matched_entries`, in the baseline's order."""
        return {
            (nodeid, entry.latest.name): entry
            for nodeid, entries in self._entries.items()
            for entry in entries
            if entry not in matched_entries
        }


def match_entries(entries: Sequence[BaselineEntry], samples: Sequence[Sample]) -> list[BaselineEntry | None]:
    """Return the entry of each of a case's `samples`, or None: by name, or by position if either is anonymous."""
    entries_by_name = {entry.latest.name: entry for entry in entries if not _is_anonymous(entry.latest)}
    matches = [entries_by_name.get(sample.name) for sample in samples]
    unmatched_indices = [index for index, match in enumerate(matches) if match is None]
    unmatched_entries = [entry for entry in entries if entry not in matches]
    for index, entry in zip(unmatched_indices, unmatched_entries, strict=False):
        if _is_anonymous(entry.latest) or _is_anonymous(samples[index]):
            matches[index] = entry
    return matches


def find_missing_arms(unmatched_keys: Iterable[ArmKey], current: Results) -> set[ArmKey]:
    """Return those of `unmatched_keys` whose case ran or was selected. Results without a scope select every case."""
    run_nodeids = {case.nodeid for case in current.claims}
    scopes = [(set(scope.paths), set(scope.aside)) for scope in current.scopes]

    def is_selected(nodeid: str) -> bool:
        ancestors = set(_iterate_ancestors(nodeid))
        return not scopes or any(ancestors & included and not ancestors & excluded for included, excluded in scopes)

    return {(nodeid, name) for nodeid, name in unmatched_keys if nodeid in run_nodeids or is_selected(nodeid)}


def suggest_renames(missing_keys: Iterable[ArmKey], new_keys: Iterable[ArmKey]) -> dict[ArmKey, str]:
    """Return the most similar new arm, as "node id, name", for each missing arm that has a similar one."""
    nodeids_by_label = {f"{nodeid}, {name}": nodeid for nodeid, name in new_keys}
    labels_by_fragment = defaultdict(list)
    for label, nodeid in nodeids_by_label.items():
        for fragment in _list_fragments(nodeid):
            labels_by_fragment[fragment].append(label)
    renames = {}
    for nodeid, name in missing_keys:
        label_groups = filter(None, (labels_by_fragment[fragment] for fragment in _list_fragments(nodeid)))
        candidates = min(label_groups, key=len, default=list(nodeids_by_label))[:MAX_RENAME_CANDIDATES]
        if matches := difflib.get_close_matches(f"{nodeid}, {name}", candidates, n=1, cutoff=MIN_RENAME_SIMILARITY):
            renames[nodeid, name] = matches[0]
    return renames


def _is_anonymous(sample: Sample) -> bool:
    return bool(_ANONYMOUS_NAME.fullmatch(sample.name))


def _list_fragments(nodeid: str) -> list[str]:
    """Return the node id, the test with its parameter id, that id alone, and the file. A rename preserves one."""
    file, _, test = nodeid.partition("::")
    return [nodeid, test, "[" + test.partition("[")[2], file]


def _iterate_ancestors(nodeid: str) -> Iterator[str]:
    """Yield `nodeid` and the ids of its file, classes, test and directories."""
    yield nodeid
    path, _, test = nodeid.partition("::")
    names = test.partition("[")[0].split("::")
    for depth in range(len(names) + 1):
        yield "::".join([path, *names[:depth]])
    while path and posixpath.basename(path) != ".." and path != "/":
        path = posixpath.dirname(path)
        yield path or "."
