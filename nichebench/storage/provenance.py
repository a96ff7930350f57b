"""Records the environment that produces results, and compares two such records."""

import datetime
import platform
import re
import subprocess
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from ..execution.identity import get_library_versions
from .schema import Case, Provenance

GENERAL_LIBRARIES = ("numpy", "scipy", "scikit-learn", "torch")
GIT_TIMEOUT_SECONDS = 10
_KEYS_ABSENT_FROM_BASELINES = ("commit", "seed")


def collect_provenance(project_directory: Path, options: dict[str, str], cases: Iterable[Case] = ()) -> Provenance:
    """Return the current provenance. It names libraries beyond `GENERAL_LIBRARIES` only if `cases` ran an algorithm."""
    has_algorithms = any(
        "algorithm" in part.settings for case in cases for arm in case.source_arms for part in arm.parts or [arm]
    )
    versions = {"nichebench": metadata.version("nichebench"), "python": platform.python_version()}
    for library, version in get_library_versions().items():
        if has_algorithms or library in GENERAL_LIBRARIES:
            versions[library] = version
    return Provenance(
        versions=versions,
        commit=_get_commit(project_directory),
        cpu=f"{_get_processor_name()} ({platform.machine()}, {platform.system()})",
        options=options,
        date=datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%d %H:%M UTC"),
    )


def list_differences(before: Provenance, after: Provenance, include_options: bool = True) -> list[str]:
    """Return a line "key: before -> after" for each entry that differs, apart from the date."""
    before_values, after_values = _to_dict(before, include_options), _to_dict(after, include_options)
    lines = []
    for key in before_values | after_values:
        before_value, after_value = before_values.get(key), after_values.get(key)
        if before_value != after_value and (before_value or key not in _KEYS_ABSENT_FROM_BASELINES):
            lines.append(f"{key}: {before_value or 'none'} -> {after_value or 'none'}")
    return lines


def _to_dict(provenance: Provenance, include_options: bool) -> dict[str, str]:
    values = {"CPU": provenance.cpu, "commit": provenance.commit, **provenance.versions}
    return values | provenance.options if include_options else values


def _get_processor_name() -> str:
    path = Path("/proc/cpuinfo")
    match = re.search(r"^model name\s*: (.*)", path.read_text(), re.MULTILINE) if path.exists() else None
    return match[1] if match else platform.processor()


def _get_commit(directory: Path) -> str:
    """Return the abbreviated commit of the git checkout at `directory`, or "" if there is none."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    try:
        process = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=GIT_TIMEOUT_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return process.stdout.strip()
