"""The roles of a table's columns, and the checks that a column or row without a role is not read as results."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .labels import fold_label, format_row
from .table_header import UNNAMED_PREFIX, find_column

TEMPLATE_HINT = "give a path template such as 'runs/{model}/seed{seed}.csv', with its fields as by= and seed="
_RUN_WORDS = "seed|run|fold|split|trial|rep|repeat|repetition|replicate|resample"
_COUNTER_WORDS = rf"(?:{_RUN_WORDS}|step|timestep|epoch|episode|iter|iteration|generation|id|idx|index)s?"
_AVERAGE_WORDS = r"mean|average|avg\.?|median|std\.?|stdev|total|overall"
_SUMMARY_PATTERNS = {
    "seed": rf"(?:{_AVERAGE_WORDS}|min|minimum|max|maximum|sd|se|sem|var|sum|count|best|worst|all)\b\D*|\d+%",
    "task": rf"(?:grand )?(?:{_AVERAGE_WORDS})(?: rank)?:?",  # a task may be named "max" or "sum"
    "by": r"(?:grand )?total:?",  # and an algorithm "mean"
}


def to_list(names: Any) -> list[Any]:
    if names is None:
        return []
    return list(names) if isinstance(names, list | tuple | range | pd.Index) else [names]


@dataclass(frozen=True)
class ColumnRoles:
    """The column names for each role. The `selector` column chooses the step at which a run is read.

    Without `by`, `value` has one column per algorithm. With it, `value` is one column, or has one per run.
    """

    value: list[str]
    by: list[str]
    task: list[str]
    seed: list[str]
    step: list[str]
    selector: list[str]

    def __post_init__(self) -> None:
        names = [*self.value, *self.labels, *self.step]
        if len(set(map(fold_label, names))) < len(names):
            raise ValueError(f"value, by, task, seed and step must name different columns, got {names}")
        if len(self.seed) > 1 or len(self.step) > 1:
            raise ValueError(f"seed= and step= must each name one column, got {self.seed} and {self.step}")
        stems = {re.sub(r"\d+", "", fold_label(name)) for name in self.value}
        names_runs = len(stems) < 2 and all(re.search(f"^$|{_RUN_WORDS}", stem) for stem in stems)
        if self.has_run_columns and (self.seed or not names_runs):
            raise ValueError(
                "with by=, value= must name the one column that holds the results or, without seed=, "
                f"a numbered column for each run; got {self.value or None}"
            )
        if self.step and not self.has_seeds:
            raise ValueError(
                f"step= requires seed=, the column that identifies a run. With a file for each run, {TEMPLATE_HINT}"
            )
        if self.selector and not (self.by and len(self.value) == 1):
            raise ValueError("at_min= and at_max= require by= and one column as value=")

    @property
    def labels(self) -> list[str]:
        return [*self.by, *self.task, *self.seed]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.value, *self.labels, *self.step, *self.selector]))

    @property
    def has_run_columns(self) -> bool:
        return bool(self.by) and len(self.value) != 1

    @property
    def checks_other_columns(self) -> bool:
        """Whether a column without a role matters: it may hold results, or the only labels of a wide table's rows."""
        return not (self.value and self.labels)

    @property
    def has_seeds(self) -> bool:
        return bool(self.seed) or self.has_run_columns


def list_value_columns(cells: pd.DataFrame, roles: ColumnRoles) -> list[Any]:
    """Return the columns that have no other role, or raise ValueError if one of them may not hold results."""
    for name in cells.columns[cells.columns.duplicated()]:
        find_column(cells.columns, name)  # raises the error for a repeated name
    columns = [name for name in cells.columns if name not in roles.names and not str(name).startswith(UNNAMED_PREFIX)]
    if not columns:
        raise ValueError("the table has no results: every column has another role")
    is_run = [bool(re.fullmatch(rf"(?:(?:{_RUN_WORDS})[\W_]*)?\d+", fold_label(name))) for name in columns]
    if roles.by and not all(is_run):
        raise ValueError(
            f"with by=, value= must name the column that holds the results, or each run's; "
            f"{columns[is_run.index(False)]!r} is not a run's number, and has no role"
        )
    if not roles.by and _has_numbered_names([name for name, flag in zip(columns, is_run, strict=True) if flag]):
        raise ValueError(
            f"the columns {', '.join(map(repr, columns[:3]))}, ... may be runs, or the file has no header. "
            "For runs, give by= with a column or a field of a path template such as 'results/{model}.csv'; "
            "for algorithms, list them in value="
        )
    if not roles.by and all(re.fullmatch(r"-?[\d.]+(?:e[-+]?\d+)?", str(name)) for name in columns):
        if isinstance(columns[0], str):
            raise ValueError("the file has no header row with the algorithms' names; if it has, list them in value=")
    elif not roles.by:
        _require_result_columns(cells[columns])
    return columns


def require_named_columns(cells: pd.DataFrame, roles: ColumnRoles) -> None:
    """Raise ValueError if a column has neither a name nor a role, unless it is empty or holds row numbers."""
    for name in cells.columns:
        if name in roles.names or not str(name).startswith(UNNAMED_PREFIX):
            continue
        labels = pd.Series([cell for cell in cells[name].dropna().unique() if str(cell).strip()], dtype=object)
        numbers = np.sort(pd.to_numeric(labels, errors="coerce").to_numpy(float))
        is_row_number = len(numbers) == 0 or (numbers[0] in (0, 1) and (np.diff(numbers) == 1).all())
        if not is_row_number and (not roles.value or np.isnan(numbers).any()):
            raise ValueError(
                f"a column without a name holds {labels[0]!r:.60}, and has no role: "
                f"give task={name!r} or seed={name!r}, or remove it"
            )


def reject_summary_rows(labels: pd.Series, role: str, names: Sequence[str]) -> None:
    """Raise ValueError if the `labels` of `role` include a statistic of the other rows."""
    uniques = [label for label in labels.unique() if label]
    summaries = [label for label in uniques if re.fullmatch(_SUMMARY_PATTERNS[role], label.casefold())]
    words = [label for label in uniques if not re.fullmatch(r"-?\d+", label)]
    if role == "seed" and len(uniques) - len(words) > 1 and not re.search(r"\d", "".join(words)):
        summaries = words  # any word among integer seeds
    if summaries and len(summaries) < len(uniques):
        listing = ", ".join(f"{label!r} ({format_row((labels == label).idxmax())})" for label in summaries[:10])
        raise ValueError(
            f"column {' or '.join(map(repr, names))} has {listing}, which may summarize other rows: "
            f"remove those rows, or rename each that is not a summary"
        )


def _has_numbered_names(names: list[Any]) -> bool:
    """Return whether `names` are like "seed 3" and "seed 7", or count up from 0 or 1."""
    if not all(str(name).isdecimal() for name in names):
        return len(names) > 1
    numbers = sorted(map(int, names))
    return len(names) > 1 and numbers[0] <= 1 and numbers[-1] - numbers[0] == len(names) - 1


def _require_result_columns(cells: pd.DataFrame) -> None:
    """Raise ValueError if a column of a wide table holds text, a counter or a summary."""
    has_text, has_integers, is_progression, is_grid = {}, {}, {}, {}
    for name, column in cells.items():
        texts = column.dropna().astype(str).str.strip()
        texts = texts[texts != ""]
        has_text[name] = len(texts) > 0 and not texts.str.contains(r"(?i)\d|nan|inf|true|false|^n/?a$").any()
        has_integers[name] = len(texts) > 0 and texts.str.fullmatch(r"\d{1,15}(?:\.0)?").all()
        numbers = texts.to_numpy(object).astype(float) if has_integers[name] else np.zeros(0)
        is_progression[name] = len(numbers) > 3 and np.ptp(np.diff(numbers)) == 0 and numbers[1] > numbers[0]
        gaps = np.diff(np.unique(numbers))
        is_grid[name] = len(numbers) > 3 and len(gaps) > 1 and np.ptp(gaps) == 0
    for name in cells.columns:
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", str(name)).lower().strip()
        if (
            has_text[name]
            or re.fullmatch(f"{_COUNTER_WORDS}|{_AVERAGE_WORDS}|(?:wall |run ?)?time(?:stamp)?", words)
            or (has_integers[name] and re.search(rf"\b{_COUNTER_WORDS}\b", words))
            or (is_progression[name] and not all(is_progression.values()))
            or (is_grid[name] and not all(has_integers.values()))
        ):
            raise ValueError(
                f"is {name!r} an algorithm? If not, give it as task=, seed=, step= or by=; "
                "or list the algorithms' columns in value="
            )
