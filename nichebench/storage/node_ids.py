"""Parses pytest's node ids, and translates them between root directories."""

import itertools
import posixpath
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

FileExists = Callable[[str], bool]  # whether a node id's file exists under the current root directory

_PARENT_PADDING = "/" + "up/" * 50  # a prefix that lets a relative path start with ".."


class RootMapping(NamedTuple):
    """The path of one directory in the stored node ids and in the current ones. They differ if pytest's root does."""

    stored: str = "."
    current: str = "."

    def to_current(self, nodeid: str) -> str:
        """Return the current form of a stored `nodeid`."""
        return _rebase_nodeid(nodeid, self.stored, self.current)

    def to_stored(self, nodeid: str) -> str:
        """Return the stored form of a current `nodeid`."""
        return _rebase_nodeid(nodeid, self.current, self.stored)


def split_nodeid(nodeid: str) -> tuple[str, str, str]:
    """Return the file, the test's name and the parameter id, which may contain any character."""
    file, _, test = nodeid.partition("::")
    if not test.endswith("]"):
        return file, test, ""
    test_name, _, parameter_id = test.partition("[")
    return file, test_name, parameter_id.removesuffix("]")


def build_file_predicate(root_directory: Path) -> FileExists:
    """Return a function that tells whether a node id's file exists under `root_directory`."""
    return lambda file: (root_directory / file).exists()


def find_root_mapping(
    stored_nodeids: Iterable[str], current_nodeids: Iterable[str], file_exists: FileExists
) -> RootMapping:
    """Return the mapping under which the most stored files match current ones by their path suffix.

    It is the identity if any stored file is found under the current root directory.
    """
    stored_files, current_files = _collect_files(stored_nodeids), _collect_files(current_nodeids)
    if stored_files & current_files or any(map(file_exists, stored_files)):
        return RootMapping()
    match_counts = Counter[RootMapping]()
    for stored_file, current_file in itertools.product(sorted(stored_files), sorted(current_files)):
        if stored_file.endswith(f"/{current_file}"):
            match_counts[RootMapping(stored=stored_file.removesuffix(f"/{current_file}"))] += 1
        elif current_file.endswith(f"/{stored_file}"):
            match_counts[RootMapping(current=current_file.removesuffix(f"/{stored_file}"))] += 1
    return match_counts.most_common(1)[0][0] if match_counts else RootMapping()


def _collect_files(nodeids: Iterable[str]) -> set[str]:
    return {nodeid.partition("::")[0] for nodeid in nodeids}


def _rebase_nodeid(nodeid: str, source_directory: str, target_directory: str) -> str:
    if source_directory == target_directory:
        return nodeid
    file, _, test = nodeid.partition("::")
    relative_path = posixpath.relpath(_PARENT_PADDING + file, _PARENT_PADDING + source_directory)
    return f"{posixpath.normpath(posixpath.join(target_directory, relative_path))}::{test}"
