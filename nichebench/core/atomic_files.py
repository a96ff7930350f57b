"""Writes files completely or not at all."""

import contextlib
import os
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path


def write_atomically(path: Path, content: bytes, durable: bool = True) -> None:
    """Replace the file at `path`. `durable` syncs it to disk, which a file with a checksum does not need."""
    with _write_temporary_file(path, content, durable) as temporary_path:
        temporary_path.replace(path)


def write_together(contents: Mapping[Path, bytes]) -> None:
    """Replace several files. If one cannot be written, all keep their content."""
    with contextlib.ExitStack() as cleanup, contextlib.ExitStack() as rollback:
        replacements = {path: cleanup.enter_context(_write_temporary_file(path, contents[path])) for path in contents}
        backups = {
            path: cleanup.enter_context(_write_temporary_file(path, path.read_bytes(), durable=False))
            for path in contents
            if path.is_file()
        }
        for path, replacement in replacements.items():
            replacement.replace(path)
            if path in backups:
                rollback.callback(backups[path].replace, path)
            else:
                rollback.callback(path.unlink)
        rollback.pop_all()


@contextlib.contextmanager
def _write_temporary_file(path: Path, content: bytes, durable: bool = True) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f"{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        with temporary_path.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        yield temporary_path
    finally:
        temporary_path.unlink(missing_ok=True)
