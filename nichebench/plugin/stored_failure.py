"""Attaches to a report the form of its exception that stored files may hold. The terminal shows the original."""

import os
import sysconfig
import traceback
from collections.abc import Callable
from pathlib import Path

import pytest

from ..core.experiment import HIDDEN
from .failures import PACKAGE_DIRECTORY, AnyReport, hide_home_directory, replace_surrogates
from .redaction import Redactor

_RUNNER_DIRECTORIES = {"_pytest", "pluggy"}
_PLUGIN_DIRECTORY = Path(__file__).parent


def attach_stored_failure(report: AnyReport, error: BaseException, root_directory: Path, *, for_junit: bool) -> None:
    """Set `report.nichebench_message`, and with `for_junit` the attributes that replace the report's in JUnit XML."""
    if isinstance(error, pytest.Collector.CollectError):  # its message is the traceback of its cause
        error = error.__cause__ or error
    errors = _list_causes(error)
    frames = [frame for cause in errors for frame in traceback.extract_tb(cause.__traceback__)]
    frames = [frame for frame in frames if _RUNNER_DIRECTORIES.isdisjoint(Path(frame.filename).parts)]
    if isinstance(error, pytest.fail.Exception) and frames and Path(frames[-1].filename).parent == _PLUGIN_DIRECTORY:
        return  # a verdict, whose text has only names and numbers
    redact = _create_redact_function(errors, report.nodeid)
    # The text of a SyntaxError starts with a line of source code.
    lines = traceback.format_exception_only(error)[-1 if isinstance(error, SyntaxError) else 0 :]
    message = replace_surrogates(redact("".join(lines).rstrip()))
    overrides: dict[str, object] = {}
    if report.failed:
        locations = [
            f"{_shorten_path(frame.filename, root_directory)}:{frame.lineno}: in {frame.name}" for frame in frames
        ]
        overrides["longrepr"] = "\n".join([message, "", *locations])
    elif isinstance(report.longrepr, tuple):
        path, line_number, reason = report.longrepr
        overrides["longrepr"] = _shorten_path(path, root_directory), line_number, redact(reason)
    elif isinstance(error, pytest.xfail.Exception):
        overrides["wasxfail"] = redact(report.wasxfail)
    vars(report).update(nichebench_message=message, nichebench_overrides=overrides if for_junit else {})


def _create_redact_function(errors: list[BaseException], nodeid: str) -> Callable[[str], str]:
    try:
        return Redactor(errors, nodeid).redact
    except Exception:  # a user's object can raise any exception, which must not end the pytest session
        return lambda text: f"{type(errors[0]).__name__}: {HIDDEN}"


def _list_causes(error: BaseException) -> list[BaseException]:
    """Return `error`, followed by the exceptions that led to it."""
    errors = [error]
    while (cause := errors[-1].__cause__ or errors[-1].__context__) and not any(cause is other for other in errors):
        errors.append(cause)
    return errors


def _shorten_path(file: str, root_directory: Path) -> str:
    """Return `file` relative to the project, to the directory of its library, or else to the home directory."""
    file = file.rpartition(f"site-packages{os.sep}")[2]
    for directory in (root_directory, PACKAGE_DIRECTORY.parent, sysconfig.get_path("stdlib")):
        if Path(file).is_relative_to(directory):
            return Path(file).relative_to(directory).as_posix()
    return hide_home_directory(file)
