"""`nb.Command`: an external program as a function of the seed."""

import csv
import logging
import os
import signal
import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any, Literal, Self

from .. import validation
from ..core.experiment import FailedResult
from ..execution.identity import format_object
from ..execution.input_files import compute_file_digest
from ..execution.programs import LOG_LINE_PREFIX, Program, run_program
from . import command_line
from .command_line import OUTPUT_DIRECTORY, SEED
from .command_results import RESULT_SUFFIXES, Result, parse_result_line, read_result_file

logger = logging.getLogger("nichebench")
LOG_TAIL_LINES, LOG_LINE_LENGTH = 15, 300
MAX_TAIL_BYTES = 2**24  # the last line may hold whole curves
# As Python and a shell report them. SIGHUP is 1.
_INTERRUPT_STATUSES = {status for number in (1, signal.SIGINT, signal.SIGTERM) for status in (-number, 128 + number)}
_NOT_STARTED_STATUSES = {126, 127}  # of a launcher such as `env` or `sh`


class Command(Program):
    """A program as a function of the seed. It runs without a shell, from the working directory.

    Args:
        command: A command line, or a list of arguments. In each argument, `{seed}` becomes the seed, and
            `{output_directory}` a new, empty directory. `with_settings` fills any other `{name}`.
        result_file: The JSON or CSV file in the output directory that holds the numbers and curves. By default they
            are read from the last printed line.
        timeout: The seconds after which a run is ended, and has failed.
        on_failure: Whether a timeout or a nonzero exit status is an "error", or a "diverged" run.
        parallel_runs: The most runs at a time, such as 1 for one GPU. The default is one for each idle core.

    Raises:
        TypeError: If an argument is of the wrong kind.
        ValueError: If `command` lacks `{seed}` or needs a shell, or `result_file` is not in the output directory.
    """

    def __init__(
        self,
        command: str | Sequence[str | PurePath | float],
        *,
        result_file: str | PurePath | None = None,
        timeout: float | None = None,
        on_failure: Literal["error", "diverged"] = "error",
        parallel_runs: int | None = None,
    ) -> None:
        self._arguments = command_line.split_arguments(command)
        self._placeholders = command_line.find_placeholders(self._arguments)
        if SEED not in self._placeholders:
            raise ValueError(
                "command must contain {seed}, or every run would repeat the same experiment. "
                "If the program has no such option, write `env SEED={seed} program`"
            )
        if result_file is not None:
            _validate_result_file(result_file, self._placeholders)
        if timeout is not None:
            validation.require_positive("timeout", timeout)
        if parallel_runs is not None:
            validation.require_integer("parallel_runs", parallel_runs)
        validation.require_choice("on_failure", on_failure, ("error", "diverged"))
        self._result_file = None if result_file is None else str(result_file)
        self._timeout, self._on_failure, self.parallel_runs = timeout, on_failure, parallel_runs
        self._caller_directory: Path | None = None
        self.settings = {}
        self.__name__ = PurePath(command_line.find_script(self._arguments)).name

    def __repr__(self) -> str:
        return f"Command({format_object(self)})"

    def __getstate__(self) -> dict[str, Any]:
        """Send the working directory along, for a worker that shares the caller's disk."""
        return vars(self) | {"_caller_directory": self._caller_directory or Path.cwd()}

    def with_settings(self, **settings: object) -> Self:
        """Return a copy in which each `{name}` is filled with `settings[name]`.

        Raises:
            ValueError: If a setting has no placeholder.
        """
        known_names = sorted(self._placeholders - {SEED, OUTPUT_DIRECTORY})
        if unknown_names := sorted(settings.keys() - known_names):
            raise ValueError(f"settings must name placeholders of the command, {known_names}, got {unknown_names}")
        command = object.__new__(type(self))
        vars(command).update(vars(self), settings={**self.settings, **settings})
        return command

    def identify_inputs(self) -> object:
        """Return all that the cache key must cover, including the digests of the files on the command line."""
        digests = [compute_file_digest(path) for path in command_line.find_named_files(self._arguments, self.settings)]
        settings = sorted((name, str(value)) for name, value in self.settings.items())
        return repr((self._arguments, settings, self._result_file, self._timeout, digests))

    def __call__(self, seed: int) -> Result:
        """Run the program, and return its number, or its dict of numbers and curves.

        Raises:
            ValueError: If a placeholder is not filled, or the program succeeds without a readable result.
            RuntimeError: If the program cannot start or is interrupted; or if it fails, and `on_failure` is "error".
        """
        if unfilled := sorted(self._placeholders - {SEED, OUTPUT_DIRECTORY, *self.settings}):
            raise ValueError(
                f"the placeholder {{{unfilled[0]}}} has no value: call with_settings({unfilled[0]}=...), "
                "or double the braces if they are text"
            )
        with tempfile.TemporaryDirectory(prefix="nichebench-run-", ignore_cleanup_errors=True) as run_directory:
            output_directory, *log_paths = (Path(run_directory, name) for name in ("output", "stdout", "stderr"))
            output_directory.mkdir()
            values = {**self.settings, SEED: seed, OUTPUT_DIRECTORY: output_directory}
            arguments = [command_line.fill_placeholders(argument, values) for argument in self._arguments]
            if failure := self._execute(arguments, log_paths):
                message = f"{self.__name__} {failure}{_format_logs(log_paths)}"
                if self._on_failure == "error":
                    raise RuntimeError(message)
                logger.warning("seed %d counts as diverged: %s", seed, message)
                return FailedResult()
            try:
                if self._result_file is None:
                    return parse_result_line("".join(_read_last_lines(log_paths[0], 1)).strip())
                name = command_line.fill_placeholders(self._result_file, values)
                return read_result_file(_find_result_file(output_directory, name))
            except (ValueError, csv.Error) as error:
                source = "result_file" if self._result_file else "last printed line"
                raise ValueError(f"cannot read the {source}: {error}{_format_logs(log_paths)}") from None

    def _execute(self, arguments: Sequence[str], log_paths: Sequence[Path]) -> str:
        """Return how the run failed, or "" if it succeeded. Raise if the failure is not the experiment's own."""
        directory = self._caller_directory if self._caller_directory and self._caller_directory.is_dir() else Path.cwd()
        try:
            status = run_program(
                arguments,
                working_directory=directory,
                stdout_path=log_paths[0],
                stderr_path=log_paths[1],
                timeout=self._timeout,
                parallel_runs=self.parallel_runs,
            )
        except OSError as error:
            raise RuntimeError(f"cannot start {PurePath(arguments[0]).name} in {directory}: {error.strerror}") from None
        if status is None:
            return f"exceeded timeout={self._timeout} seconds"
        if status == 0:
            return ""
        failure = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
        script = command_line.find_script(arguments)
        is_script_missing = script in arguments[1:3] and "-m" not in arguments[:2] and not (directory / script).exists()
        if is_script_missing or status in _NOT_STARTED_STATUSES:
            raise RuntimeError(f"cannot start {self.__name__} in {directory}: it {failure}{_format_logs(log_paths)}")
        if status in _INTERRUPT_STATUSES:
            raise RuntimeError(f"{self.__name__} was interrupted: it {failure}{_format_logs(log_paths)}")
        return failure


def _validate_result_file(result_file: str | PurePath, placeholders: set[str]) -> None:
    validation.require_instance("result_file", result_file, (str, PurePath), '"metrics.json"')
    path = PurePath(result_file)
    validation.require_choice("the suffix of result_file", path.suffix.lower(), RESULT_SUFFIXES)
    if path.is_absolute() or ".." in path.parts:
        raise ValueError("result_file must be a relative path inside the output directory, so that no runs share it")
    if OUTPUT_DIRECTORY not in placeholders:
        raise ValueError("with a result_file, command must contain {output_directory}, where that file is read")


def _find_result_file(output_directory: Path, name: str) -> Path:
    path = output_directory / name
    matches = [path] if path.is_file() else list(output_directory.glob(name))
    if len(matches) != 1:
        names = sorted(str(file.relative_to(output_directory)) for file in output_directory.rglob("*"))
        listing = f"\n{LOG_LINE_PREFIX}the output directory holds {names[:20]}"  # the names may repeat arguments
        raise ValueError(f"expected 1 file that matches {name!r}, got {len(matches)}{listing}")
    return matches[0]


def _read_last_lines(path: Path, line_count: int) -> list[str]:
    """Return the last lines that are not blank. A carriage return, as in a progress bar, also ends a line."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - MAX_TAIL_BYTES))
        lines = [line for line in file.read().splitlines() if line.strip()]
    return [line.decode(errors="replace") for line in lines[-line_count:]]


def _format_logs(log_paths: Sequence[Path]) -> str:
    """Return the end of stdout and of stderr, for an error message."""
    text = "\n".join(line[:LOG_LINE_LENGTH] for path in log_paths for line in _read_last_lines(path, LOG_TAIL_LINES))
    return "".join(f"\n{LOG_LINE_PREFIX}{line}" for line in text.splitlines())
