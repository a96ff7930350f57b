"""The part of a file's status that can key a cache of its content."""

import time
from pathlib import Path

TIMESTAMP_RESOLUTION_SECONDS = 3  # a file that changed more recently could change again with the same timestamps


def read_status_key(path: Path) -> tuple[int, ...] | None:
    """Return a key that changes with the file's content, or None if the file changed too recently for that."""
    status = path.stat()
    if time.time() - max(status.st_mtime, status.st_ctime) < TIMESTAMP_RESOLUTION_SECONDS:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
