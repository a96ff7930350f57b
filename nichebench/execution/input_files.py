"""The digest of the files that an arm declares as its inputs."""

import functools
import glob
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from ..core.file_status import read_status_key
from .identity import compute_digest


def compute_files_digest(patterns: Iterable[str]) -> str:
    """Return a digest of the names and contents of the files that `patterns` match, or "" without patterns.

    Raises:
        ValueError: If a pattern matches no file.
    """
    files = [[(name, compute_file_digest(path)) for name, path in _find_files(pattern)] for pattern in patterns]
    return compute_digest(files) if files else ""


def _find_files(pattern: str) -> list[tuple[str, Path]]:
    """Return the matching files and those in matching directories, named independently of the project's location."""
    expanded = os.path.expanduser(pattern)  # noqa: PTH111  # it may be a pattern
    matches = [expanded] if Path(expanded).exists() else glob.glob(expanded, recursive=True)  # noqa: PTH207
    paths = {Path(match) for match in matches}
    paths |= {
        Path(directory, name)
        for path in paths
        for directory, _, names in os.walk(path, followlinks=True)
        for name in names
    }
    files = sorted(path for path in paths if path.is_file() and "__pycache__" not in path.parts)
    if not files:
        raise ValueError(f"depends_on has {pattern!r}, which matches no file from the working directory {Path.cwd()}")
    root = os.path.commonpath([file.parent for file in files])
    return [(file.relative_to(root).as_posix(), file) for file in files]


def compute_file_digest(path: Path) -> str:
    status_key = read_status_key(path)
    read_digest = _read_digest if status_key else _read_digest.__wrapped__
    return read_digest(path.absolute(), status_key)


@functools.cache
def _read_digest(path: Path, _status_key: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
