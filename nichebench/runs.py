"""`nb.read_runs`: externally logged results as arms of claims."""

import difflib
import math
from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any, Literal

from . import validation
from .core.direction import Direction
from .core.sample import Sample
from .report.comparison import Comparison, compare_arms
from .sources.labels import find_matches, fold_label, strip_zero_fraction
from .sources.run_curves import CurveReader, MissingPolicy
from .sources.run_table import DuplicatePolicy, build_experiments
from .sources.sides import Across
from .sources.table_parser import FileOptions
from .sources.table_roles import ColumnRoles, to_list
from .sources.table_rows import read_rows


class Runs:
    """Logged runs, indexed by algorithm and task.

    `runs["resnet"]` is an arm over all its tasks, and `runs["resnet", "Adiac"]` is an arm on that task.

    Attributes:
        names: The algorithms, in the table's order.
        tasks: The tasks. It is empty if the table has none.
        notes: What was dropped or merged, and where the counts are unequal.
    """

    def __init__(self, arms: dict[str, dict[str, Sample]], notes: list[str]) -> None:
        self._arms = arms
        self.notes = notes
        self.names = list(arms)
        self.tasks = [task for task in dict.fromkeys(task for by_task in arms.values() for task in by_task) if task]

    def __getitem__(self, key: Any) -> Across | Sample:
        """Return the arm for `key`, ignoring letter case, or raise KeyError with the nearest names."""
        name, *task = key if isinstance(key, tuple) and len(key) == 2 else (key,)
        name = _resolve_name("algorithm", name, self.names)
        by_task = self._arms[name]
        if task:
            return by_task[_resolve_name(f"task of {name!r}", task[0], list(filter(None, by_task)))]
        return Across(by_task, name) if self.tasks else by_task[""]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __repr__(self) -> str:
        run_count = sum(len(sample.values) for by_task in self._arms.values() for sample in by_task.values())
        summary = f"{run_count:,} runs of {', '.join(self.names)}"
        if self.tasks:
            summary += f" on {len(self.tasks)} tasks"
        return " ".join([f"{summary}.", *self.notes])

    def compare(
        self,
        *,
        paired: bool | None = None,
        negligible: float | None = None,
        normalize: bool = False,
        control: str | None = None,
        optimum: float | None = None,
    ) -> Comparison:
        """Rank the algorithms, test the pairs, and aggregate over the tasks.

        Args:
            paired: Whether the tests are paired by seed. By default they are where two arms have the same seeds.
            negligible: A difference that is shown to be below this fraction is reported as "no effect".
            normalize: Map each task's values to [0, 1] for the aggregates and the profiles.
            control: The name of the algorithm to test all others against. By default every pair is tested, or past
                30 algorithms, each against the best.
            optimum: The value from which the optimality gap is measured. The default is 1, or 0 if lower is better.

        Raises:
            ValueError: If the direction is not known, `control` is not an algorithm, or no task has runs of every
                algorithm.
        """
        tasks = {
            task: [by_task[task] for by_task in self._arms.values() if task in by_task] for task in self.tasks or [""]
        }
        if next(iter(tasks.values()))[0].direction is Direction.UNKNOWN:
            raise ValueError("ranking requires higher_is_better=True or False in read_runs, got None")
        if control is not None:
            try:
                control = _resolve_name("algorithm", control, self.names)
            except KeyError as error:
                raise ValueError(f"control must name an algorithm: {error.args[0]}") from None
        if optimum is not None:
            validation.require_range("optimum", optimum, -math.inf, math.inf)
        return compare_arms(
            tasks,
            paired=paired,
            negligible=negligible,
            normalize=normalize,
            control=control,
            optimum=optimum,
            notes=self.notes,
        )


def read_runs(
    source: Any,
    *,
    value: str | Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    task: str | Sequence[str] | None = None,
    seed: str | None = None,
    step: str | None = None,
    at: float | Literal["last", "best"] | None = None,
    at_min: str | None = None,
    at_max: str | None = None,
    higher_is_better: bool | None = None,
    missing: MissingPolicy = "refuse",
    duplicates: DuplicatePolicy = "refuse",
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
) -> Runs:
    """Read a table of logged runs: a long one with `by`, or a wide one with a column for each algorithm.

    Args:
        source: A pandas data frame; the path of a CSV, Excel, Parquet, JSON or JSON-lines file; a path template such
            as "runs/{model}/seed{seed}.csv", whose fields become columns; or a list of them.
        value: The results' column. In a wide table, the algorithms' columns or, with `by`, the runs' columns; by
            default, all that have no other role.
        by: The column that names the algorithm, or several that do together.
        task: The column that names the task or data set, or several.
        seed: The column that identifies a run. Arms with the same seeds are paired. Without it, each row is a run.
        step: The column of a curve's steps. A run's value is then its last, and a run that was cut short is refused.
        at: The step at which to read every run; or "last" or "best", for each run's own, wherever it ends.
        at_min: Instead, a column such as the validation loss: each run is read at the step where it is lowest.
        at_max: The same, where that column is highest.
        higher_is_better: The values' direction.
        missing: Whether to "drop" a run that has an empty value or was cut short, or count it as "diverged".
        duplicates: Which to take of rows that repeat a run: the "first", the "last" or their "mean".
        decimal: "." or ",", for a file whose numbers can be read both ways.
        encoding: The encoding of a text file.
        sheet: The name of a workbook's sheet, if several have the columns.

    Raises:
        ValueError: If a column is absent, a cell is not a number, the table is ambiguous, or it exceeds the limits of
            2 GB, 20 million rows and 100,000 runs of one algorithm on one task. The message names the row.
        OSError: If a file cannot be opened.
    """
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise ValueError("source must contain at least one table, got an empty list")
    validation.require_choice("missing", missing, ("refuse", "drop", "diverged"))
    validation.require_choice("duplicates", duplicates, ("refuse", "first", "last", "mean"))
    validation.require_choice("decimal", decimal, (None, ".", ","))
    direction = validation.parse_direction(higher_is_better)
    reader = _build_curve_reader(step, at, at_min, at_max, direction, missing)
    roles = ColumnRoles(*map(to_list, (value, by, task, seed, step, reader.selector or None)))
    rows = read_rows(sources, roles, FileOptions(decimal, encoding, sheet))
    experiments, notes = build_experiments(rows, roles, reader, duplicates)
    arms: dict[str, dict[str, Sample]] = {}
    for experiment in experiments:
        arms.setdefault(experiment.name, {})[experiment.task] = experiment.to_sample(Direction.from_flag(direction))
    return Runs(arms, notes)


def _build_curve_reader(
    step: str | None,
    at: float | str | None,
    at_min: str | None,
    at_max: str | None,
    higher_is_better: bool | None,
    missing: MissingPolicy,
) -> CurveReader:
    given = [name for name, option in {"at=": at, "at_min=": at_min, "at_max=": at_max}.items() if option is not None]
    if len(given) > 1:
        raise ValueError(f"{' and '.join(given)} each choose the step to read: give only one")
    if given and step is None:
        raise ValueError(f"{given[0]} requires step=, the column of a curve's steps")
    if selector := at_min or at_max:
        return CurveReader("best", missing, sign=1 if at_min else -1, selector=selector)
    if at == "best" and higher_is_better is None:
        raise ValueError("at='best' requires higher_is_better=True or False")
    if at in (None, "last", "best"):
        return CurveReader(at, missing, sign=-1 if higher_is_better else 1)
    if not (isinstance(at, Real) and math.isfinite(at)):
        raise ValueError(f"at must be a step, 'last' or 'best', got {at!r}")
    return CurveReader(float(at), missing)


def _resolve_name(kind: str, name: object, names: list[str]) -> str:
    if matches := find_matches(str(name), names, lambda label: strip_zero_fraction(fold_label(label))):
        return str(matches[0])
    suggestions = difflib.get_close_matches(str(name), names, n=3) or names[:10]
    raise KeyError(f"there is no {kind} named {name!r}; the nearest are {suggestions}")
