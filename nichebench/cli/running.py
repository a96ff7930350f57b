"""The commands that run experiments, and their cache."""

import contextlib
import sys
from pathlib import Path
from typing import Any

import click

from .expressions import ExpressionEvaluator
from .shared import INPUT_PATH, cache_option, direction_option, get_distribution_root, report_option


@click.command("reproduce", context_settings={"ignore_unknown_options": True})
@click.argument("pytest_arguments", nargs=-1, type=click.UNPROCESSED)
def reproduce_claims(pytest_arguments: tuple[str, ...]) -> int:
    """Run the shipped claims on every core. The report goes to reports/latest.

    \b
    Examples:
      nichebench reproduce
      nichebench reproduce -k layer_crossover
      nichebench reproduce claims/wang2019 --nichebench-budget=paper
    """
    return _run_shipped_claims(pytest_arguments)


@click.command("verify", context_settings={"ignore_unknown_options": True})
@click.option("--time-limit", type=click.FloatRange(0.001, 1e8), default=300, show_default=True, help="In seconds.")
@click.argument("pytest_arguments", nargs=-1, type=click.UNPROCESSED)
def verify_results(time_limit: float, pytest_arguments: tuple[str, ...]) -> int:
    """Recompute a random sample of the shipped full-size results, and fail if a value differs.

    \b
    Examples:
      nichebench verify --time-limit 300
      nichebench verify -k layer_crossover
      nichebench verify claims/wang2019 --nichebench-mnist-folder=data/mnist
    """
    options = (
        f"--nichebench-verify={get_distribution_root() / 'reports' / 'paper'}",
        f"--nichebench-time-limit={time_limit}",
    )
    return _run_shipped_claims((*options, *pytest_arguments))


def _run_shipped_claims(pytest_arguments: tuple[str, ...]) -> int:
    import os

    import pytest

    root = get_distribution_root()
    working_directory = Path.cwd()
    arguments = [
        str(root / argument) if argument.partition("/")[0] == "claims" else argument for argument in pytest_arguments
    ]
    default_paths = [str(root / "claims")] if arguments == list(pytest_arguments) else []
    # Ignore the pytest settings and conftest files of the working directory.
    isolation_options = [
        "-c",
        os.devnull,
        f"--rootdir={root}",
        f"--confcutdir={root / 'claims'}",
        "-p",
        "no:cacheprovider",
    ]
    settings = {
        "folder": working_directory / ".nichebench",
        "report": working_directory / "reports" / "latest",
        "durations": root / "claims" / "durations.json",
        "command": "nichebench reproduce",
    }
    defaults = ["-n", "auto", "--dist", "worksteal", *(f"-onichebench_{key}={text}" for key, text in settings.items())]
    defaults += ["-W", "ignore:Module already imported so cannot be rewritten; nichebench"]  # by this command
    return int(pytest.main([*default_paths, *isolation_options, *defaults, *arguments]))


@click.command("run")
@click.option("-a", "--algorithm", "algorithms", multiple=True, required=True, help="A call, or NAME=CALL. Repeat it.")
@click.option(
    "-t", "--task", "tasks", multiple=True, required=True, help="A BBOB function's number, or a call. Repeat it."
)
@click.option("--steps", type=int, help="A budget in generations, epochs or asks.")
@click.option("--traversals", type=float, help="A budget in samples passed through a network.")
@click.option("--runs", default=10, show_default=True, help="Runs of each algorithm on each task.")
@click.option("--seed", default=1, show_default=True, help="The first seed.")
@click.option("--measure", default="FinalLoss", show_default=True, help="Such as HeldOut or 'TestLoss(2)'.")
@direction_option
@click.option("--paired/--unpaired", default=True, show_default=True, help="Whether the tests are paired by seed.")
@click.option("--negligible", type=float, help="The fraction below which a difference is no effect.")
@click.option("--load", "files", multiple=True, type=INPUT_PATH, help="A Python file with custom components.")
@click.option("--workers", type=int, help="Processes.  [default: one for each core]")
@click.option("--scheduler", metavar="ADDRESS", help="Send the runs to this Dask scheduler.")
@report_option
@cache_option
def run_comparison(
    algorithms: tuple[str, ...],
    tasks: tuple[str, ...],
    steps: int | None,
    traversals: int | None,
    runs: int,
    seed: int,
    measure: str,
    higher_is_better: bool | None,
    paired: bool,
    negligible: float | None,
    files: tuple[Path, ...],
    workers: int | None,
    scheduler: str | None,
    report_directory: Path,
    cache_directory: Path,
) -> None:
    """Compare algorithms on tasks, print their ranks, and write the report.

    \b
    Examples:
      nichebench run -a 'GA(100)' -a 'GA(100, niching=Sharing(5))' -t 3 -t 13 --steps 400
      nichebench run -a 'slow=SGD(1e-5)' -a 'fast=Adam(1e-3)' -t F3 --traversals 1e7
      nichebench run --load mine.py -a 'GA(100, niching=Mine())' -a 'GA(100)' -t 3 --steps 100
    """
    from ..comparing import compare
    from ..core.output_files import require_replaceable_report
    from ..execution.remote import connect_dask
    from ..lab.budget import Budget

    if steps is None and traversals is None:
        raise ValueError("give a budget: --steps or --traversals")
    require_replaceable_report(report_directory, "--report", files)
    budget = Budget(steps=steps, traversals=traversals)
    evaluator = ExpressionEvaluator(files)
    algorithms_by_name = _parse_algorithms(algorithms, evaluator)
    parsed_tasks = [_parse_task(text, evaluator) for text in tasks]
    report_directory.mkdir(parents=True, exist_ok=True)  # fail before the runs, not after
    with connect_dask(scheduler) if scheduler else contextlib.nullcontext() as executor:
        comparison = compare(
            algorithms_by_name,
            parsed_tasks,
            budget,
            runs=runs,
            seed=seed,
            measure=evaluator.evaluate(measure),
            higher_is_better=higher_is_better,
            paired=paired,
            negligible=negligible,
            workers=workers,
            executor=executor,
            cache=cache_directory,
            progress=sys.stderr.isatty(),
        )
    click.echo(f"{comparison}\nreport: {comparison.save(report_directory)}")


def _parse_algorithms(texts: tuple[str, ...], evaluator: ExpressionEvaluator) -> dict[str, Any]:
    """Return the algorithms by name, from expressions of the form CALL or NAME=CALL."""
    algorithms = {}
    for text in texts:
        name, call = text.split("=", 1) if "=" in text.partition("(")[0] else (text, text)
        name = name.strip()
        if name in algorithms:
            raise ValueError(f"two algorithms are named {name!r}")
        algorithms[name] = evaluator.evaluate(call)
    return algorithms


def _parse_task(text: str, evaluator: ExpressionEvaluator) -> Any:
    """Return the task for a call, or for a BBOB function number such as 3 or F3."""
    number = text.upper().removeprefix("F")
    return evaluator.evaluate(f"BBOB({int(number)})" if number.isdecimal() else text)


@click.command("cache")
@click.option("--clear", is_flag=True, help="Delete the cached runs. Baselines and reports stay.")
@cache_option
def manage_cache(clear: bool, cache_directory: Path) -> None:
    """Show the run cache's size, or clear it.

    \b
    Examples:
      nichebench cache
      nichebench cache --clear
    """
    from ..execution.cache import Cache

    entry_count, byte_count = Cache(cache_directory).measure_usage()
    if clear:
        Cache(cache_directory).clear()
    usage = f"{entry_count:,} entries, {byte_count / 1e6:,.1f} MB"
    click.echo(f"{cache_directory}: cleared {usage}" if clear else f"{cache_directory}: {usage}")
