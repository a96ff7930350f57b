"""The commands that create and plan a user's study."""

from pathlib import Path
from typing import Any

import click

from ..stats import DEFAULT_ALPHA
from .shared import DIRECTORY


@click.command("init")
@click.argument("directory", metavar="[FOLDER]", type=DIRECTORY, default=Path("claims"))
def create_study(directory: Path) -> None:
    """Write a small working directory of claims, with its expectations and a GitHub workflow.

    \b
    Examples:
      nichebench init
      nichebench init paper/claims
    """
    import re
    from importlib import resources

    from ..core.atomic_files import write_together

    if directory.is_absolute() or not re.fullmatch(r"\w[\w./-]*", directory.as_posix()):
        raise ValueError(
            f"FOLDER appears in the workflow, so it must be a relative path of letters, digits and . _ -, "
            f"got {directory}"
        )
    template_directory = resources.files("nichebench.cli") / "starter"
    template_by_path = {
        directory / name.removesuffix(".in"): name
        for name in ("test_findings.py.in", "expected.toml", "paper.toml", "requirements.txt")
    }
    template_by_path[Path(".github", "workflows", "claims.yml")] = "claims.yml"
    if existing_paths := [str(path) for path in template_by_path if path.exists() or path.is_symlink()]:
        raise ValueError(f"nothing was written, because {', '.join(existing_paths)} would be lost")
    write_together(
        {
            path: (template_directory / name).read_text("utf-8").replace("FOLDER", directory.as_posix()).encode()
            for path, name in template_by_path.items()
        }
    )
    click.echo("\n".join([*(f"wrote {path}" for path in template_by_path), f"next: pytest {directory}"]))


@click.command("runs-needed")
@click.option("--shift", type=float, help="The effect, in standard deviations of one arm's runs.")
@click.option("--rates", type=float, nargs=2, metavar="A B", help="Instead, the true success rates of two arms.")
@click.option("--rate", type=float, help="Instead, the true success rate of one arm, against --threshold.")
@click.option("--threshold", type=float, help="The number that --rate is compared with.")
@click.option(
    "--relation",
    type=click.Choice(["higher", "lower", "not_lower", "equivalent"]),
    help="For rates, the claim. The default is their true direction.",
)
@click.option("--abs-margin", type=float, help="For rates, the claim's margin: 0.05 is five percentage points.")
@click.option("--correlation", default=0.0, show_default=True, help="Between the arms' values on one seed.")
@click.option("--power", default=0.8, show_default=True, help="The target probability of a supported verdict.")
@click.option("--paired/--unpaired", default=True, show_default=True, help="Whether both arms run the same seeds.")
@click.option("--level", default=DEFAULT_ALPHA, show_default=True, help="The claim's alpha.")
def plan_sample_size(**arguments: Any) -> None:
    """Plan a study: simulate the rule that will decide it, and print the most_runs that it needs.

    \b
    Examples:
      nichebench runs-needed --shift 0.5 --correlation 0.8
      nichebench runs-needed --shift 1 --unpaired --power 0.9
      nichebench runs-needed --rates 0.9 0.8
      nichebench runs-needed --rates 0.9 0.9 --relation not_lower --abs-margin 0.05
      nichebench runs-needed --rate 0.95 --threshold 0.9
    """
    from ..stats.planning import plan_study

    runs, estimate = plan_study(**arguments)
    click.echo(
        f"{runs} runs an arm at most: supported in {estimate.power:.0%} of studies, "
        f"after {estimate.mean_runs:.1f} on average"
    )
