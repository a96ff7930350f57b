"""The text of a results table, which its LaTeX, Markdown and HTML forms share."""

import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from ..analysis.results_table import ROUNDING_TOLERANCE, Cell, Statistic, count_outcomes, get_center
from ..storage.schema import Exhibit, ResultsPanel
from .formatting import format_count, join_nonempty, join_truncated

MARKS = {"win": "+", "tie": "≈", "loss": "\N{MINUS SIGN}", "untestable": "?"}
MISSING = "not run"
_TEST_NAMES = {"plain": "unpaired"}
_STATISTIC_NAMES = {"shift": "ranks", "rate": "rates", "mean": "means"}
_DEFAULT_DIGITS = 4  # significant digits of a value without a spread
_MAX_LISTED_MEASURES = 3


class CellText(NamedTuple):
    """The parts of a cell. Only `label` can hold a user's text."""

    label: str = ""
    numbers: str = ""
    mark: str = ""
    note: str = ""
    is_bold: bool = False

    def __str__(self) -> str:
        return join_nonempty(" ", self.label, self.numbers, self.mark, self.note)


class TableText(NamedTuple):
    """A results table as text. `footer` has the row of counts, or no row if nothing was tested."""

    caption: str
    header: list[CellText]
    rows: list[list[CellText]]
    footer: list[list[CellText]]


def list_results_panels(exhibit: Exhibit) -> list[ResultsPanel]:
    """Return the panels of `exhibit` that are results tables."""
    return [panel for panel in exhibit.panels if isinstance(panel, ResultsPanel)]


def format_results_panel(panel: ResultsPanel) -> TableText:
    """Return the caption and the cells of `panel`."""
    grid = panel.grid
    run_counts = Counter(cell.run_count for row in grid.rows.values() for cell in row if cell)
    [(run_count, _)] = run_counts.most_common(1)
    rows = [
        [CellText(task or grid.measures[0]), *_format_row(cells, panel.statistic, run_count)]
        for task, cells in grid.rows.items()
    ]
    counts = [
        CellText("reference" if method == grid.reference else "/".join(map(str, count_outcomes(cells))))
        for method, cells in zip(grid.methods, zip(*grid.rows.values(), strict=True), strict=True)
    ]
    footer = [[CellText("win/tie/loss"), *counts]] if grid.tests else []
    header = list(map(CellText, ["task" if any(grid.rows) else "", *grid.methods]))
    return TableText(_format_caption(panel, run_count, len(run_counts) > 1), header, rows, footer)


def render_markdown(panel: ResultsPanel, escape_text: Callable[[str], str]) -> str:
    """Return the caption and the table as Markdown."""

    def render_cell(cell: CellText) -> str:
        numbers = f"**{cell.numbers}**" if cell.is_bold else cell.numbers
        return str(cell._replace(label=escape_text(cell.label), numbers=numbers))

    table = format_results_panel(panel)
    header, *rows = (list(map(render_cell, row)) for row in [table.header, *table.rows, *table.footer])
    lines = [f"| {' | '.join(row)} |" for row in [header, ["---"] + ["---:"] * (len(header) - 1), *rows]]
    return "\n".join([f"Table: {escape_text(table.caption)}", "", *lines])


def _format_caption(panel: ResultsPanel, run_count: int, has_other_run_counts: bool) -> str:
    grid = panel.grid
    cells = [cell for row in grid.rows.values() for cell in row]
    summary = "Mean ± sample standard deviation" if panel.statistic == "mean" else "Median [quartiles]"
    sentences = [
        panel.title.rstrip(". "),
        f"{summary} of {join_truncated(grid.measures, _MAX_LISTED_MEASURES, ', ')} over "
        f"{format_count(run_count, 'run')}{' (or n, where given)' if has_other_run_counts else ''}; "
        f"{'higher' if grid.higher_is_better else 'lower'} is better, and each row's best {panel.statistic} is bold",
    ]
    if any(cell and cell.diverged_count for cell in cells):
        sentences.append("A diverged run counts as the worst value, and a statistic that it makes infinite is div")
    if grid.tests:
        family = f"the pairs with {grid.reference}" if grid.is_control else "all pairs of methods"
        tests = [f"{_TEST_NAMES.get(test, test)} tests of {_STATISTIC_NAMES[name]}" for name, test in grid.tests]
        sentences += [
            f"Against {grid.reference}, a method is better ({MARKS['win']}, a win), worse ({MARKS['loss']}, a loss) or "
            f"not shown to differ ({MARKS['tie']}, a tie)",
            f"The marks are from {' or '.join(tests)} at level "
            f"{grid.level:g} in each direction, with Bonferroni's correction for {family} within each task and none "
            "across tasks",
        ]
        if any(cell and cell.outcome == "untestable" for cell in cells):
            sentences.append(f"A cell with too few runs for any verdict ({MARKS['untestable']}) is not counted")
        if None in cells:
            sentences.append(f"A task counts for a method only if both it and {grid.reference} ran")
    return join_nonempty(". ", *sentences) + "."


def _format_row(cells: list[Cell | None], statistic: Statistic, run_count: int) -> list[CellText]:
    """Return one task's cells. They share a number of decimals, except for a cell on another scale."""
    present_cells = list(filter(None, cells))
    # Sharing may add one digit to a cell, and never removes one.
    candidates = sorted(d for cell in present_cells if (d := _get_spread_decimals(cell, statistic)) is not None)
    row_decimals = max((d for d in candidates if d <= candidates[(len(candidates) - 1) // 2] + 1), default=None)
    digits = _count_distinguishing_digits([get_center(cell, statistic) or 0 for cell in present_cells])
    texts = []
    for cell in cells:
        if cell is None:
            texts.append(CellText(note=MISSING))
            continue
        decimals = _get_spread_decimals(cell, statistic)
        if row_decimals is not None and (decimals is None or decimals == row_decimals - 1):
            decimals = row_decimals
        note = join_nonempty(
            ", ",
            f"n = {cell.run_count}" if cell.run_count != run_count else "",
            f"{cell.diverged_count} diverged" if cell.diverged_count else "",
        )
        numbers = _format_numbers(cell, statistic, decimals, digits)
        mark = MARKS[cell.outcome] if cell.outcome else ""
        texts.append(CellText("", numbers, mark, note and f"({note})", statistic in cell.best_by))
    return texts


def _format_numbers(cell: Cell, statistic: Statistic, decimals: int | None, digits: int) -> str:
    center = get_center(cell, statistic)
    if cell.run_count == 1 or cell.diverged_count == cell.run_count or (statistic == "mean" and center is None):
        return _format_value(center, decimals, digits)
    if statistic == "mean":
        deviation = cell.deviation if _get_spread_decimals(cell, statistic) is not None else 0
        return f"{_format_value(center, decimals, digits)} ± {_format_value(deviation, decimals, digits)}"
    low, median, high = (_format_value(value, decimals, digits) for value in cell.quartiles)
    return f"{median} [{low}, {high}]"


def _get_spread_decimals(cell: Cell, statistic: Statistic) -> int | None:
    """Return the decimals that show two significant digits of the spread, or None if it is only rounding error."""
    finite_quartiles = [value for value in cell.quartiles if value is not None] or [0]
    spread = cell.deviation if statistic == "mean" else max(finite_quartiles) - min(finite_quartiles)
    if not spread or not ROUNDING_TOLERANCE * abs(get_center(cell, statistic) or 0) < spread < math.inf:
        return None
    return 1 - _get_exponent(spread)


def _count_distinguishing_digits(values: list[float]) -> int:
    """Return the number of significant digits at which unequal `values` are displayed as unequal."""
    counts = {digits: len({f"{value:.{digits}g}" for value in values}) for digits in range(_DEFAULT_DIGITS, 13)}
    return max(counts, key=counts.__getitem__)


def _format_value(value: float | None, decimals: int | None, digits: int) -> str:
    """Return `value` rounded to `decimals`, or else to `digits` significant digits. Only 0 is displayed as 0."""
    if value is None:
        return "div"
    if decimals is None:
        return f"{value + 0.0:.{digits}g}"
    if not value:
        return f"{0:.{decimals if 0 < decimals <= 6 else 0}f}"
    if abs(value) < 10.0**-decimals:
        return f"{value:.1g}" if abs(value) < 1 else f"{value:.0f}"
    exponent = _get_exponent(value)
    if exponent >= 6 or (exponent < -3 and decimals > 5):
        return f"{value:.{max(exponent + decimals, 0)}e}"
    return f"{value:.{max(decimals, 0)}f}"


def _get_exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))
