"""Digests of the library's own source, which invalidate cached runs and measured values when the code changes."""

import functools
from pathlib import Path

from ...execution.identity import compute_digest, compute_source_digest

PACKAGE_DIRECTORY = Path(__file__).parents[2]
SOURCE_SUFFIXES = (".py", ".pyi")  # lazy_loader reads stubs at run time, to bind names to modules


def find_run_source_files() -> set[Path]:
    """Return the files whose code can affect a run. The measures and `nb.optima` only read finished runs."""
    return _find_source_files("lab", "core", "validation") - _find_source_files("lab/measures", "lab/optima")


def find_value_source_files() -> set[Path]:
    """Return the files that compute a measured value from finished runs."""
    return _find_source_files("lab/measures", "lab/experiment")


@functools.cache
def compute_run_source_digest() -> str:
    return _hash_files(find_run_source_files())


@functools.cache
def compute_value_source_digest() -> str:
    return _hash_files(find_value_source_files())


def _find_source_files(*module_paths: str) -> set[Path]:
    """Return the source files of modules or, recursively, of packages. `module_paths` have no suffix."""
    files: set[Path] = set()
    for module_path in module_paths:
        for suffix in SOURCE_SUFFIXES:
            files.update(PACKAGE_DIRECTORY.glob(f"{module_path}{suffix}"))
            files.update(PACKAGE_DIRECTORY.glob(f"{module_path}/**/*{suffix}"))
    return files


def _hash_files(files: set[Path]) -> str:
    """Hash the contents and the package-relative paths, so that the installation directory has no effect."""
    relative_paths = sorted(file.relative_to(PACKAGE_DIRECTORY).as_posix() for file in files)
    return compute_digest((relative_paths, compute_source_digest(files)))
