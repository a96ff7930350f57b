"""Decides whether an output may replace an existing file: only if nichebench wrote that file, and is not reading it."""

import re
from collections.abc import Iterable
from pathlib import Path

RESULTS_NAME = "results.json"
PAGE_NAME = "index.html"
_HEADER_SIZE = 2048
# How each format begins in every release. A baseline is indented, so it does not match. Our figures differ from
# Matplotlib's default output in having no date.
_SIGNATURE_BY_FORMAT = {
    "json": rb'\{"format":\d+,"provenance":',
    "html": r"\s*<!doctype html>.*<title>[^<]* · nichebench</title>".encode(),
    "markdown": rb"# What held\?\r?\n",
    "latex": rb"% Needs \\usepackage\{booktabs\}\.\r?\n",
    "csv": rb"algorithm,task,run,evaluations,value\r?\n",
    "svg": rb"(?!.*<dc:date>)<\?xml.*<dc:title>Matplotlib v",
    "pdf": rb"(?!.*/CreationDate)%PDF.*/Producer \(Matplotlib",
}


def require_replaceable(path: Path, file_format: str, option: str, inputs: Iterable[Path] = ()) -> None:
    """Raise FileExistsError if `path` is one of `inputs`, or holds anything but nichebench's output in `file_format`.

    `option` is the option or parameter that chose `path`, for the error message.
    """
    if not path.exists():
        return
    if any(input_path.exists() and path.samefile(input_path) for input_path in inputs):
        raise FileExistsError(f"{path} is one of the inputs, and would be lost: change {option}")
    if not (path.is_file() and _is_own_output(path, file_format)):
        raise FileExistsError(
            f"{path} is not nichebench's own {file_format} output, and would be lost: "
            f"change {option}, or move that file"
        )


def require_replaceable_report(directory: Path, option: str, inputs: Iterable[Path] = ()) -> None:
    """Apply `require_replaceable` to both files of the report in `directory`."""
    inputs = tuple(inputs)
    require_replaceable(directory / RESULTS_NAME, "json", option, inputs)
    require_replaceable(directory / PAGE_NAME, "html", option, inputs)


def _is_own_output(path: Path, file_format: str) -> bool:
    """An empty file counts, since it has nothing to lose and `mktemp` creates one."""
    with path.open("rb") as file:
        content = file.read(-1 if file_format == "pdf" else _HEADER_SIZE)  # a PDF's metadata is near its end
    return not content or bool(re.match(_SIGNATURE_BY_FORMAT[file_format], content, re.DOTALL))
