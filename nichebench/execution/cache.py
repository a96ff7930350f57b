"""The run cache: finished records on disk, shared by every process that names the directory."""

import contextlib
import io
import json
import math
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core import file_locks
from ..core.atomic_files import write_atomically
from ..core.experiment import RunRecord

Release = file_locks.Release
_CACHE_FILE_NAME = re.compile(r"[0-9a-f]{64}(\.lock|(\.lease\.lock)+|\.npz(\.\w+\.tmp)?)")


class Cache:
    """Entries are zip files of arrays, whose checksums expose corruption. A lock ends with its process."""

    def __init__(self, directory: Path) -> None:
        self.directory, self._entry_directory = directory, directory / "runs"
        self._has_warned = False

    def load(self, key: str) -> RunRecord | None:
        """Return the record, or None if it is missing or corrupt."""
        try:
            with (self._entry_directory / f"{key}.npz").open("rb") as file, np.load(file, allow_pickle=False) as entry:
                stored_key, values, curve_names, detail_names, *provenance = json.loads(entry["contents"].item())
                arrays = (entry[f"arr_{index}"] for index in range(len(curve_names) + len(detail_names)))
                curves = {name: next(arrays) for name in curve_names}
                details = {name: next(arrays) for name in detail_names}
        except Exception:  # a corrupt zip file can raise almost any exception
            return None
        return RunRecord(values, curves, details, *provenance) if stored_key == key else None

    def store(self, key: str, record: RunRecord) -> None:
        """Write the record, or warn once if the directory cannot be written."""
        buffer = io.BytesIO()
        contents = json.dumps([key, record.values, [*record.curves], [*record.details], record.seconds, record.origin])
        np.savez_compressed(buffer, *record.curves.values(), *record.details.values(), contents=contents)
        try:
            write_atomically(self._entry_directory / f"{key}.npz", buffer.getvalue(), durable=False)
        except OSError as error:
            self._warn_unwritable(error)

    def acquire_lock(self, key: str, blocking: bool) -> Release | None:
        """Lock `key` and return its release; or None if another process holds it and `blocking` is false."""
        try:
            if not self._entry_directory.exists():
                write_atomically(self._entry_directory / ".gitignore", b"*\n", durable=False)
            return file_locks.acquire_lock(self._entry_directory / key, timeout=math.inf if blocking else 0)
        except OSError as error:  # writes are atomic, so the lock only avoids duplicate work
            self._warn_unwritable(error)
            return lambda: None

    def measure_usage(self) -> tuple[int, int]:
        """Return the number of entries, and their size in bytes."""
        paths = self._list_files()
        return sum(path.suffix == ".npz" for path in paths), sum(path.stat().st_size for path in paths)

    def clear(self) -> None:
        """Delete the cache's own files, and no others."""
        for path in self._list_files():
            with contextlib.suppress(FileNotFoundError):
                path.unlink()

    def _list_files(self) -> list[Path]:
        return [path for path in self._entry_directory.glob("*") if _CACHE_FILE_NAME.fullmatch(path.name)]

    def _warn_unwritable(self, error: OSError) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(f"nichebench cannot write to its cache {self.directory}: {error}", stacklevel=2)


class CacheEntry(NamedTuple):
    """One key in one cache. Without both, it loads nothing and stores nothing."""

    cache: Cache | None = None
    key: str | None = None

    def load(self) -> RunRecord | None:
        return self.cache.load(self.key) if self.cache and self.key else None

    def store(self, record: RunRecord) -> None:
        if self.cache and self.key and not record.has_failed:
            self.cache.store(self.key, record)

    def load_or_lock(self, blocking: bool) -> tuple[RunRecord | None, Release | None]:
        """Return the record; or else the release of its lock; or neither, if another process holds the lock."""
        if not (self.cache and self.key):
            return None, lambda: None
        if (record := self.load()) is not None:
            return record, None
        release = self.cache.acquire_lock(self.key, blocking)
        if release and (record := self.load()) is not None:  # the lock's last holder computed it
            release()
            return record, None
        return None, release
