"""Exit codes, parameter types, options and paths that the commands share.

Each command imports its dependencies when it runs, so that --help is fast.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from ..storage.schema import Results

EXIT_REGRESSION = 1
EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130

INPUT_PATH = click.Path(exists=True, path_type=Path)
DIRECTORY = click.Path(file_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)

cache_option = click.option(
    "--cache",
    "cache_directory",
    type=DIRECTORY,
    default=Path(".nichebench", "cache"),
    show_default=True,
    help="The run cache's directory.",
)
report_option = click.option(
    "--report",
    "report_directory",
    type=DIRECTORY,
    default=Path(".nichebench", "report"),
    show_default=True,
    help="The report's directory.",
)
direction_option = click.option("--higher-is-better/--lower-is-better", default=None, help="The values' direction.")


def get_distribution_root() -> Path:
    """Return the directory that holds `claims` and `reports`: the package in a wheel, and its parent in a checkout."""
    package = Path(__file__).parents[1]
    return package if (package / "claims").is_dir() else package.parent


def resolve_results_path(path: Path) -> Path:
    """Return the results file in the report directory `path`, or `path` itself if it is not a directory."""
    return path / "results.json" if path.is_dir() else path


def read_results(path: Path) -> "Results":
    from ..storage import results_file

    return results_file.load_results(resolve_results_path(path))
