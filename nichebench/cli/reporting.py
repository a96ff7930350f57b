"""The commands that render a report from stored results."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .shared import INPUT_PATH, OUTPUT_FILE, get_distribution_root, read_results, resolve_results_path

if TYPE_CHECKING:
    from ..analysis.results_table import Statistic
    from ..storage.schema import Results, ResultsPanel

_FORMAT_BY_SUFFIX = {
    ".html": "html",
    ".md": "markdown",
    ".csv": "csv",
    ".json": "json",
    ".tex": "latex",
    ".pdf": "pdf",
    ".svg": "svg",
}


table_option = click.option(
    "--table",
    "table_format",
    type=click.Choice(["latex", "markdown"]),
    help="Print only the results table of tasks and methods, in this format.",
)
statistic_option = click.option(
    "--statistic",
    type=click.Choice(["median", "mean"]),
    help="The results table's cells: median and quartiles, or mean and standard deviation.",
)


def select_statistic(results: "Results", statistic: "Statistic | None") -> "list[ResultsPanel]":
    """Set `statistic`, unless it is None, in the results tables of `results`, and return them."""
    from ..report.results_text import list_results_panels

    panels = [panel for exhibit in results.exhibits for panel in list_results_panels(exhibit)]
    for panel in panels:
        panel.statistic = statistic or panel.statistic
    return panels


def print_table(panel: "ResultsPanel", table_format: str) -> None:
    """Print a results table as "latex" or "markdown", in UTF-8."""
    from ..report.results_table import ResultsTable

    table = ResultsTable(panel)
    click.echo((table.to_latex() if table_format == "latex" else table.to_markdown()).encode())


@click.command("report")
@click.argument("files", nargs=-1, required=True, type=INPUT_PATH)
@click.option("-o", "--output", type=OUTPUT_FILE, help="[default: standard output]")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(list(_FORMAT_BY_SUFFIX.values())),
    help="[default: by the output's suffix, or markdown]",
)
@click.option("--figure", default="", help="For PDF and SVG: text from the name of the figure to draw.  [default: all]")
@click.option("--all", "draws_all", is_flag=True, help="For PDF: draw every matching figure.  [default: the first 50]")
@table_option
@statistic_option
def render_report(
    files: tuple[Path, ...],
    output: Path | None,
    output_format: str | None,
    figure: str,
    draws_all: bool,
    table_format: str | None,
    statistic: "Statistic | None",
) -> None:
    """Merge results files, or report directories, into one report.

    \b
    Examples:
      nichebench report shard-*/results.json -o index.html
      nichebench report reports/latest >> "$GITHUB_STEP_SUMMARY"
      nichebench report reports/latest -o curves.csv
      nichebench report .nichebench/report -o table.tex
      nichebench report .nichebench/report --table latex --statistic mean > results.tex
      nichebench report .nichebench/report -o ranks.svg --figure "mean ranks"
    """
    from ..core.atomic_files import write_atomically
    from ..storage import merging

    if table_format and (output or output_format):
        raise ValueError("--table prints to standard output, and takes no --output or --format: redirect it with >")
    output_format = output_format or (_FORMAT_BY_SUFFIX.get(output.suffix.lower()) if output else "markdown")
    if output_format is None:
        raise ValueError(f"cannot infer a format from the suffix of --output {output}: give --format")
    if output:
        _validate_overwrite(output, output_format, files)
    merged = merging.merge_results([read_results(path) for path in files])
    if merged.partial:  # a table or a figure cannot show this warning
        click.echo("nichebench: these results are partial: pytest had not run every case", err=True)
    panels = select_statistic(merged, statistic)
    if (table_format or statistic) and not panels:
        raise ValueError("these results have no results table: make one with `nichebench rank --table`")
    if table_format:
        for panel in panels:
            print_table(panel, table_format)
        return
    content = _render_content(merged, output_format, figure, draws_all)
    if output:
        write_atomically(output, content)
        click.echo(f"report: {output}", err=True)
    else:
        click.echo(content, nl=False)


@click.command("results")
@click.option("-o", "--output", type=OUTPUT_FILE, default=Path("reports", "latest", "paper.html"), show_default=True)
@click.option("--open/--no-open", "open_browser", default=True, show_default=True, help="Show it in a web browser.")
@click.pass_context
def show_stored_results(context: click.Context, output: Path, open_browser: bool) -> None:
    """Open the report of the shipped claims at the papers' full settings. It runs no experiment.

    \b
    Examples:
      nichebench results
      nichebench results --no-open -o paper.html
    """
    import webbrowser

    results_directory = get_distribution_root() / "reports" / "paper"
    if not (files := tuple(sorted(results_directory.glob("*.json")))):
        raise ValueError(f"there are no stored results in {results_directory}")
    context.invoke(render_report, files=files, output=output)
    if open_browser and not webbrowser.open(output.resolve().as_uri()):
        click.echo("nichebench: found no web browser, so open that file yourself", err=True)


def _render_content(merged: "Results", output_format: str, figure: str, draws_all: bool) -> bytes:
    """Return `merged` in `output_format`, importing only that format's renderer."""
    from importlib import import_module

    if output_format in ("pdf", "svg"):
        from ..report import matplotlib_backend

        content, note = matplotlib_backend.render_matching_figures(merged, figure, output_format, draws_all)
        if note:
            click.echo(f"nichebench: {note}", err=True)
        return content
    if output_format == "json":
        from ..storage.results_file import serialize_results

        return serialize_results(merged).encode()
    module_name = "long_table" if output_format == "csv" else output_format
    return str(import_module(f"nichebench.report.{module_name}").render_results(merged)).encode()


def _validate_overwrite(output: Path, output_format: str, files: tuple[Path, ...]) -> None:
    """Raise FileExistsError if `output` is a baseline, one of `files`, or not an earlier report in `output_format`."""
    from ..core.exceptions import ResultsError
    from ..core.output_files import require_replaceable
    from ..storage import baseline, results_file

    with contextlib.suppress(ResultsError):
        if output.is_file() and baseline.is_baseline(results_file.load_results(output)):
            raise FileExistsError(f"{output} is a baseline, and would be lost: change --output, or move that file")
    require_replaceable(output, output_format, "--output", map(resolve_results_path, files))
