"""The command that ranks logged runs."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .reporting import print_table, select_statistic, statistic_option, table_option
from .shared import direction_option, report_option

if TYPE_CHECKING:
    from ..analysis.results_table import Statistic


@click.command("rank")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--value", multiple=True, help="The results' column. Without --by, each algorithm's.  [default: all others]"
)
@click.option("--by", multiple=True, help="The column that names the algorithm.")
@click.option("--task", multiple=True, help="The column that names the task.")
@click.option("--seed", help="The column that identifies a run.")
@click.option("--step", help="The column of a curve's steps.")
@click.option("--at", metavar="STEP|last|best", help="Where to read each run.  [default: the final step]")
@click.option("--at-min", metavar="COLUMN", help="Read each run at the step where this column is lowest.")
@click.option("--at-max", metavar="COLUMN", help="Read each run at the step where this column is highest.")
@direction_option
@click.option(
    "--missing",
    type=click.Choice(["refuse", "drop", "diverged"]),
    default="refuse",
    help="What an empty value or a run that was cut short means.",
)
@click.option(
    "--duplicates",
    type=click.Choice(["refuse", "first", "last", "mean"]),
    default="refuse",
    help="Which of a run's rows to take.",
)
@click.option("--decimal", type=click.Choice([".", ","]), help="For numbers that can be read both ways.")
@click.option("--encoding", default="utf-8-sig", help="A text file's encoding.  [default: UTF-8]")
@click.option("--sheet", help="A workbook's sheet, if several have the columns.")
@click.option("--paired/--unpaired", default=None, help="Whether the tests are paired by seed.  [default: if they can]")
@click.option("--negligible", type=float, help="The fraction below which a difference is no effect.")
@click.option("--normalize", is_flag=True, help="Map each task's values to [0, 1] for the summaries.")
@click.option("--control", metavar="NAME", help="The algorithm to test all others against.")
@click.option("--optimum", type=float, help="The value from which the optimality gap is measured.")
@table_option
@statistic_option
@report_option
def rank_algorithms(
    files: tuple[Path, ...],
    paired: bool | None,
    negligible: float | None,
    normalize: bool,
    control: str | None,
    optimum: float | None,
    table_format: str | None,
    statistic: "Statistic | None",
    report_directory: Path,
    **read_options: Any,
) -> None:
    """Rank the algorithms in tables of logged runs (CSV, Excel, Parquet or JSON), and write the report.

    Each of FILES may be a path template, whose fields become columns.

    \b
    Examples:
      nichebench rank results.csv --value accuracy --by model --task data --seed seed --higher-is-better
      nichebench rank one-column-each.csv --lower-is-better
      nichebench rank "runs/{model}/{seed}.csv" --value loss --by model --seed seed --step epoch --lower-is-better
    """
    from ..core.output_files import require_replaceable_report
    from ..runs import read_runs
    from ..sources.path_template import expand_template

    input_paths = [path for template in files for path, _ in expand_template(template)]
    require_replaceable_report(report_directory, "--report", input_paths)
    if read_options["higher_is_better"] is None:
        raise ValueError("the direction is required: give --higher-is-better or --lower-is-better")
    read_options |= {name: read_options[name] or None for name in ("value", "by", "task")}
    with suppress(TypeError, ValueError):  # read_runs validates any other value
        read_options["at"] = float(read_options["at"])
    runs = read_runs(files, **read_options)
    comparison = runs.compare(
        paired=paired, negligible=negligible, normalize=normalize, control=control, optimum=optimum
    )
    select_statistic(comparison.results, statistic)
    page_path = comparison.save(report_directory)
    if table_format:
        print_table(comparison.results_table(statistic or "median").panel, table_format)
        for note in runs.notes:
            click.echo(f"nichebench: {note}", err=True)
    else:
        click.echo(comparison)
    click.echo(f"report: {page_path}", err=bool(table_format))
