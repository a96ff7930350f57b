"""Defines, validates and reads the plugin's command-line options and ini settings."""

import argparse
import re
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from ..core.output_files import require_replaceable_report
from ..stats import DEFAULT_ALPHA, MAX_SAMPLE_SIZE

if TYPE_CHECKING:
    from ..storage.schema import Case, Provenance

PROFILES = ("quick", "paper")
PILOT_SEED = 10_000
MAX_FIRST_SEED = 4_000_000_000
DEFAULT_FLAGS = {"budget": "quick", "seed": "1", "runs": "usual", "level": str(DEFAULT_ALPHA)}
# These switches affect no value and no verdict.
_UNRECORDED_SWITCHES = ("nichebench_no_cache", "nichebench_pilot", "nichebench_save_durations")


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("nichebench", "statistical claims")

    def add_option(name: str, help_text: str, **attributes: object) -> None:
        group.addoption(f"--nichebench-{name}", help=help_text, **attributes)

    add_option(
        "budget",
        "the profile: reduced settings (quick, the default), or the papers' own",
        choices=PROFILES,
        default="quick",
    )
    add_option(
        "runs",
        "the numbers of runs at which to look (default 5,8,11,15,20; on to 80 in the paper profile)",
        type=_parse_sample_sizes,
        metavar="N,N,...",
    )
    add_option(
        "level",
        "the error rate in each direction, over all looks (default 0.025)",
        type=_create_range_parser(float, 1e-9, 0.25),
        default=DEFAULT_ALPHA,
        metavar="P",
    )
    add_option(
        "seed",
        "the first seed (default 1, or 10000 in a pilot)",
        type=_create_range_parser(int, 0, MAX_FIRST_SEED),
        metavar="N",
    )
    add_option(
        "pilot",
        "run on other seeds, and write the verdicts to expect into each directory's expected.toml",
        action="store_true",
    )
    add_option("report", "the output directory for index.html and results.json", metavar="DIR")
    add_option("cache", "the cache directory for finished runs (default .nichebench/cache)", metavar="DIR")
    add_option("no-cache", "keep no runs between pytest runs", action="store_true")
    add_option("save", "store every arm's values as a baseline, and keep its accepted level", metavar="NAME")
    add_option("accept", "save, take these values as the accepted level, and drop the missing arms", metavar="NAME")
    add_option("compare", "fail if an arm is worse than in this baseline, or missing", metavar="NAME")
    add_option(
        "margin",
        "the fraction by which an arm may drift from its baseline (default: a tenth of its spread), "
        "or in --nichebench-verify from its stored value (default 1e-6)",
        type=_create_range_parser(float, 0, 1),
        metavar="SHARE",
    )
    add_option(
        "save-durations",
        "store each test's duration, for the test order and the remaining time of later runs",
        action="store_true",
    )
    add_option(
        "verify",
        "recompute the stored runs of the selected claims in random order, and fail if a value differs; "
        "PATH is a results file or a directory of them",
        metavar="PATH",
    )
    add_option(
        "time-limit",
        "stop --nichebench-verify after this long",
        type=_create_range_parser(float, 0.001, 1e8),
        metavar="SECONDS",
    )
    add_option("scheduler", "send the runs to this Dask scheduler", metavar="ADDRESS")
    parser.addini(
        "nichebench_folder", "the directory of the baselines, the cache and the report", default=".nichebench"
    )
    parser.addini("nichebench_report", "the default for --nichebench-report")
    parser.addini("nichebench_durations", "the file of --nichebench-save-durations")
    parser.addini("nichebench_command", "the command that the report shows for rerunning a case", default="pytest")


def validate_options(config: pytest.Config) -> None:
    """Raise a UsageError for incompatible options, or if the report would replace a user's file."""
    if not is_verifying(config):
        if config.option.nichebench_time_limit is not None:
            raise pytest.UsageError("--nichebench-time-limit needs --nichebench-verify")
        _validate_report_directory(config)
        return
    for name in ("save", "accept", "compare", "pilot", "save-durations", "scheduler", "seed", "runs"):
        value = getattr(config.option, f"nichebench_{name.replace('-', '_')}")
        if value is not None and value is not False:
            raise pytest.UsageError(f"--nichebench-verify replays stored runs, so it takes no --nichebench-{name}")


def _validate_report_directory(config: pytest.Config) -> None:
    if config.option.help or config.option.collectonly:
        return
    try:
        require_replaceable_report(get_report_directory(config), "--nichebench-report")
    except OSError as error:
        raise pytest.UsageError(str(error)) from None


def get_data_directory(config: pytest.Config) -> Path:
    """Return the directory of the baselines, which by default also holds the cache, the report and the durations."""
    return config.rootpath / config.getini("nichebench_folder")


def get_report_directory(config: pytest.Config) -> Path:
    if config.option.nichebench_report:
        return config.invocation_params.dir / config.option.nichebench_report
    setting = config.getini("nichebench_report")
    return config.rootpath / setting if setting else get_data_directory(config) / "report"


def get_durations_path(config: pytest.Config) -> Path:
    setting = config.getini("nichebench_durations")
    return config.rootpath / setting if setting else get_data_directory(config) / "durations.json"


def get_save_name(config: pytest.Config) -> str | None:
    """Return the name of the baseline that `--nichebench-accept` or `--nichebench-save` writes, if any."""
    return config.option.nichebench_save if config.option.nichebench_accept is None else config.option.nichebench_accept


def is_gating(config: pytest.Config) -> bool:
    return get_save_name(config) is not None or config.option.nichebench_compare is not None


def is_verifying(config: pytest.Config) -> bool:
    return config.option.nichebench_verify is not None


def get_first_seed(config: pytest.Config) -> int:
    if config.option.nichebench_seed is not None:
        return config.option.nichebench_seed
    return PILOT_SEED if config.option.nichebench_pilot else 1


def get_flags(config: pytest.Config) -> dict[str, str]:
    """Return the options that affect values and verdicts, including a project's own --nichebench-... switches."""
    option = config.option
    flags = {
        "budget": option.nichebench_budget,
        "seed": str(get_first_seed(config)),
        "runs": ",".join(map(str, option.nichebench_runs)) if option.nichebench_runs else DEFAULT_FLAGS["runs"],
        "level": str(option.nichebench_level),
    }
    for name, value in vars(option).items():
        if name.startswith("nichebench_") and value is True and name not in _UNRECORDED_SWITCHES:
            flags[name.removeprefix("nichebench_").replace("_", "-")] = "on"
    return flags


def format_flags(flags: dict[str, str]) -> list[str]:
    """Return the command-line arguments that set `flags`, omitting those that have their default value."""
    return [
        f"--nichebench-{name}={value}" if name in DEFAULT_FLAGS else f"--nichebench-{name}"
        for name, value in flags.items()
        if value != DEFAULT_FLAGS.get(name)
    ]


def parse_flags(case: "Case", origin: "Provenance") -> dict[str, str]:
    """Return the flags that `case` ran with. Its command is read first, since merging files joins their options."""
    if not case.command:
        return DEFAULT_FLAGS | origin.options
    arguments = re.findall(r" --nichebench-([\w-]+)(?:=(\S+))?", case.command.rpartition("'")[2])
    return DEFAULT_FLAGS | {name: value or "on" for name, value in arguments}


def _create_range_parser(convert: Callable[[str], float], minimum: float, maximum: float) -> Callable[[str], float]:
    def parse_number(text: str) -> float:
        value = convert(text)
        if not minimum <= value <= maximum:
            raise argparse.ArgumentTypeError(f"must be from {minimum} to {maximum}, not {text}")
        return value

    parse_number.__name__ = "number"  # argparse shows it, as in "invalid number value"
    return parse_number


def _parse_sample_sizes(text: str) -> tuple[int, ...]:
    sizes = tuple(int(part) if part.strip().isdecimal() else 0 for part in text.split(","))
    if not all(previous < current for previous, current in pairwise((0, *sizes, MAX_SAMPLE_SIZE + 1))):
        raise argparse.ArgumentTypeError(
            f"must be increasing integers from 1 to {MAX_SAMPLE_SIZE}, such as 5,10,20, not {text!r}"
        )
    return sizes
