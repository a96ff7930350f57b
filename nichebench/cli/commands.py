"""The command group, and the entry point that maps exceptions to exit codes."""

import sys

import click

from . import gating, ranking, reporting, running, studies
from .encoding import configure_streams
from .shared import EXIT_BAD_INPUT, EXIT_INTERRUPTED


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="nichebench")
def nichebench() -> None:
    """A paper's findings as tests, and a CI check for stochastic code."""


for command in (
    studies.create_study,
    ranking.rank_algorithms,
    studies.plan_sample_size,
    reporting.render_report,
    reporting.show_stored_results,
    gating.compare_files,
    gating.show_history,
    running.reproduce_claims,
    running.verify_results,
    running.run_comparison,
    running.manage_cache,
):
    nichebench.add_command(command)


def main(arguments: list[str] | None = None) -> None:
    """Run the command in `arguments` (by default, `sys.argv`) and exit with its status."""
    configure_streams()
    try:
        sys.exit(nichebench.main(arguments, "nichebench", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as request:
        click.echo(request.format_message())
    except click.Abort:
        sys.exit(EXIT_INTERRUPTED)
    except (click.ClickException, ValueError, TypeError, OSError, RuntimeError, LookupError) as error:
        message = error.format_message() if isinstance(error, click.ClickException) else str(error)
        click.echo(f"nichebench: {' '.join(message.split())}", err=True)
        sys.exit(EXIT_BAD_INPUT)
