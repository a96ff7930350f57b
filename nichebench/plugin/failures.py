"""Extracts the location and the cause of a test failure, as one line each."""

import os
import re
from pathlib import Path

import pytest

MAX_MESSAGE_LENGTH = 2000
AnyReport = pytest.TestReport | pytest.CollectReport
PACKAGE_DIRECTORY = Path(__file__).parents[1]


def find_failure_location(item: pytest.Item, call: pytest.CallInfo[None]) -> str:
    """Return the file:line of the innermost traceback entry in the user's code, or else of the test's first line."""
    for entry in reversed(call.excinfo.traceback if call.excinfo else []):
        path = Path(entry.path)
        is_installed = "site-packages" in path.parts or path.is_relative_to(PACKAGE_DIRECTORY)
        if path.is_relative_to(item.config.rootpath) and not is_installed:
            return f"{path.relative_to(item.config.rootpath).as_posix()}:{entry.lineno + 1}"
    return f"{item.location[0]}:{(item.location[1] or 0) + 1}"


def read_failure_location(report: AnyReport) -> str:
    """Return the file:line attached to `report`. A collection error has none, so parse its traceback text."""
    line_numbers = re.findall(rf'{re.escape(report.nodeid)}(?::|", line )([0-9]+)', report.longreprtext)
    return getattr(report, "nichebench_location", f"{report.nodeid}:{line_numbers[-1]}" if line_numbers else "")


def read_failure_cause(report: AnyReport) -> str:
    """Return the first line of the exception's message, or else the last line of the report's text."""
    if message := getattr(report, "nichebench_message", ""):
        cause = re.sub("^AssertionError: (?=assert )", "", message).partition("\n")[0]
    elif crash := getattr(report.longrepr, "reprcrash", None):
        cause = crash.message.partition("\n")[0]
    else:
        cause = report.longreprtext.strip().rpartition("\n")[2]
    return replace_surrogates(hide_home_directory(cause).removeprefix("E ").strip()[:MAX_MESSAGE_LENGTH])


def hide_home_directory(text: str) -> str:
    """Return `text` with "~" in place of the user's home directory."""
    home = os.path.expanduser("~").rstrip(os.sep)  # noqa: PTH111  # Path.home raises if there is none
    for variant in (home, repr(home)[1:-1], os.path.realpath(home)) if home else ():
        text = re.sub(rf"(?<![\w.-]){re.escape(variant)}(?![\w-])", "~", text)
    return text


def replace_surrogates(text: str) -> str:
    """Return `text` with "?" for each character that UTF-8 cannot encode."""
    return text.encode(errors="replace").decode()
