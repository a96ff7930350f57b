"""The regression gate's commands: `compare` and `history`."""

from pathlib import Path

import click

from .shared import DIRECTORY, EXIT_REGRESSION, INPUT_PATH, OUTPUT_FILE, resolve_results_path


@click.command("compare")
@click.argument("before", type=INPUT_PATH)
@click.argument("after", type=INPUT_PATH)
@click.option(
    "--margin",
    type=click.FloatRange(0, 1),
    help="The fraction by which an arm may drift, unless its test has a margin.  "
    "[default: a tenth of its standard deviation]",
)
def compare_files(before: Path, after: Path, margin: float | None) -> int:
    """Compare two results files or baselines. Exit with 1 if the regression gate fails.

    \b
    Examples:
      nichebench compare main/results.json branch/results.json
      nichebench compare .nichebench/baselines/main.json .nichebench/report
    """
    from ..regression.gate import compare_results
    from ..report import gate_formatting
    from ..storage.results_file import load_final_results

    baseline = load_final_results(resolve_results_path(before))
    current = load_final_results(resolve_results_path(after))
    gate = compare_results(baseline, current, baseline_name=str(before), margin=margin)
    click.echo("\n".join(gate_formatting.format_lines(gate)))
    return EXIT_REGRESSION if gate.failed else 0


@click.command("history")
@click.argument("name")
@click.option("-k", "keyword", default="", help="Only the arms whose node id or name contains this text.")
@click.option(
    "--folder",
    "data_directory",
    type=DIRECTORY,
    default=Path(".nichebench"),
    show_default=True,
    help="The directory that contains baselines/.",
)
@click.option(
    "-o", "--output", type=OUTPUT_FILE, help="The plots' HTML file.  [default: FOLDER/report/history-NAME.html]"
)
@click.option("--all", "lists_all", is_flag=True, help="List and test every save.  [default: at most 100 of an arm]")
def show_history(name: str, keyword: str, data_directory: Path, output: Path | None, lists_all: bool) -> None:
    """Print and plot each arm of a baseline over the commits at which it was saved. NAME may be a file.

    \b
    Examples:
      nichebench history main
      nichebench history main -k accuracy -o accuracy.html
    """
    from ..core.atomic_files import write_atomically
    from ..core.output_files import require_replaceable
    from ..report import timeline
    from ..storage.baseline import get_baseline_path, load_complete_history

    is_file = name.endswith(".json") and Path(name).is_file()
    path = Path(name) if is_file else get_baseline_path(data_directory, name)
    output = output or data_directory / "report" / f"history-{path.stem}.html"
    if output.suffix.lower() != ".html":
        raise ValueError(f"--output must end in .html, not {output}")
    require_replaceable(output, "html", "--output")
    history = {
        key: entries for key, entries in load_complete_history(path).items() if keyword.lower() in " ".join(key).lower()
    }
    if not history:
        raise ValueError(f"no arm of {name} has {keyword!r} in its node id or name")
    timelines = timeline.build_timelines(history, lists_all)
    write_atomically(output, timeline.render_page(path.stem, timelines).encode())
    click.echo(f"{timeline.render_text(timelines)}\nplots: {output}")
