"""The result of `nb.compare` and `runs.compare()`: a ranking as text, data frames and plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from .. import validation
from ..analysis import pairwise
from ..analysis.ranking import assign_ranks, compute_sort_key, group_by_algorithm, rank_over_tasks
from ..analysis.results_table import STATISTICS, ResultsGrid, Statistic, compute_results_grid
from ..core.atomic_files import write_atomically
from ..core.output_files import require_replaceable
from ..core.sample import Sample
from ..storage import provenance
from ..storage.conversion import to_stored_arm
from ..storage.schema import FORMAT_VERSION, AxisSettings, CurvePanel, Exhibit, Panel, Paper, Results, ResultsPanel
from . import formatting, html, long_table, plots
from .axis_settings import apply_axis_settings
from .comparison_cases import SOURCE, PairCases, select_reported_cases
from .comparison_tables import (
    AGGREGATE_COLUMNS,
    IMPROVEMENT_COLUMNS,
    PAIR_COLUMNS,
    RANK_TEST_COLUMNS,
    build_pair_rows,
    build_rank_rows,
    build_rank_test_rows,
    list_rank_columns,
)
from .curve_plot import plot_curves
from .findings import list_table_panels
from .headline import format_headline
from .results_table import ResultsTable
from .results_text import list_results_panels
from .style import Figure
from .summary import MAX_PLOTTED_LINES, Summary, build_summary, build_table_panel, select_plotted_names

MAX_SHOWN_TASKS = 12  # in the rank table and as curves
RESULTS_TITLE = "Results"
MAX_REPORTED_CELLS = 1200  # of the results table, each of which takes a test
MAX_PRINTED_ROWS = 20  # of each table, if the algorithms are too many to test every pair


@dataclass(frozen=True, repr=False)
class Comparison:
    """A ranking of algorithms. Print it for the winner and the tables.

    Attributes:
        arms: Each task's algorithms, best first.
        headline: The sentences that name the winner.
    """

    results: Results
    arms: dict[str, list[Sample]]
    summary: Summary
    headline: str
    _cases: PairCases

    @property
    def table(self) -> Any:
        """The rank table with its tests, as a data frame."""
        rows = build_rank_rows(self.arms, self._cases.by_task, self._cases.control)
        return _to_data_frame(rows, list_rank_columns(self._cases.control)).astype({"runs to settle": "Int64"})

    @property
    def pairs(self) -> Any:
        """Each tested pair's verdict, as a data frame. The task "all" is the test over all tasks."""
        cases = sorted(self._cases.overall + self._cases.by_task, key=lambda case: case.nodeid)
        return _to_data_frame(build_pair_rows(cases), PAIR_COLUMNS)

    @property
    def rank_tests(self) -> Any:
        """Wilcoxon's test of each pair with the tasks as the sample, and Holm's correction, as a data frame."""
        rows = build_rank_test_rows(self.summary.pairs, self.summary.selection.family_size)
        return _to_data_frame(rows, RANK_TEST_COLUMNS)

    @property
    def aggregates(self) -> Any:
        """Each algorithm's mean rank, interquartile mean with a 95% interval, mean, median and optimality gap."""
        return _to_data_frame(self.summary.ranking.algorithms, AGGREGATE_COLUMNS).set_index("algorithm")

    @property
    def improvement(self) -> Any:
        """For each pair, the probability that a run of a beats one of b on the same task, with a 95% interval."""
        rows = [(pair.a.name, pair.b.name, *pair.improvement) for pair in self.summary.pairs]
        return _to_data_frame(rows, IMPROVEMENT_COLUMNS)

    @property
    def profiles(self) -> Any:
        """The fraction of each algorithm's runs that beat each threshold, with a 95% band, as a long data frame."""
        thresholds, fractions, _ = self.summary.ranking.profiles
        rows = [
            (name, *point)
            for name, lines in fractions.items()
            for point in zip(thresholds, *lines.round(6), strict=True)
        ]
        return _to_data_frame(rows, ("algorithm", "threshold", "share", "low", "high"))

    @property
    def frame(self) -> Any:
        """Every run's value, as a data frame."""
        rows = [
            (sample.name, task, run, value)
            for task, samples in self.arms.items()
            for sample in samples
            for run, value in enumerate(sample.to_array(), 1)
        ]
        return _to_data_frame(rows, ("algorithm", "task", "run", "value"))

    @property
    def curves(self) -> Any:
        """Every run's downsampled learning curve, as a long data frame."""
        # The results may omit algorithms, so the rows come from a panel that has them all.
        panel = CurvePanel("", [to_stored_arm(sample) for samples in self.arms.values() for sample in samples], True)
        results = replace(self.results, claims=[], exhibits=[replace(self.results.exhibits[0], panels=[panel])])
        return _to_data_frame(list(long_table.iterate_rows(results)), long_table.COLUMNS)

    def results_table(
        self, statistic: Statistic = "median", *, reference: str | None = None, title: str = RESULTS_TITLE
    ) -> ResultsTable:
        """Return a table of tasks and methods for a paper, with `to_latex(label)` and `to_markdown()`.

        Args:
            statistic: "median" with the quartiles, or "mean" with the standard deviation.
            reference: The method that the marks compare with. The default is the control, or else the best.
            title: The first sentence of the caption.

        Raises:
            ValueError: If there is no such statistic or method.
        """
        validation.require_choice("statistic", statistic, STATISTICS)
        stored_panels = list_results_panels(self.results.exhibits[0])
        if stored_panels and reference in (None, stored_panels[0].grid.reference):
            return ResultsTable(ResultsPanel(title, stored_panels[0].grid, statistic))
        return ResultsTable(ResultsPanel(title, _compute_results_grid(self._cases, reference), statistic))

    def plot(
        self,
        task: str | None = None,
        kind: str | None = None,
        *,
        ax: Any = None,
        x_label: str | None = None,
        y_label: str | None = None,
        x_scale: str | None = None,
        y_scale: str | None = None,
    ) -> Any:
        """Return a Plotly figure, or draw into `ax` and return that.

        Args:
            task: The task for "curves" and "runs". The default is the first.
            kind: One task's "curves" (the default, if it has any) or "runs"; or over all tasks, the "interquartile"
                means, the "improvement", the "profiles" or the mean "ranks".
            ax: A Matplotlib `Axes`.
            x_label: The label of the horizontal axis.
            y_label: The label of the vertical axis.
            x_scale: "linear" or "log". The default suits the values.
            y_scale: The same for the vertical axis.

        Raises:
            ValueError: If there is no such task, kind or scale.
        """
        figure = apply_axis_settings(self._build_figure(task, kind), AxisSettings(x_label, y_label, x_scale, y_scale))
        if ax is not None:
            from . import matplotlib_backend

            return matplotlib_backend.draw_into_axes(figure, ax)
        from plotly import graph_objects

        return graph_objects.Figure(figure).update_layout(template="plotly_white", margin={"t": 20})

    def save_plot(
        self, path: str | PathLike[str], task: str | None = None, kind: str | None = None, **axes: str | None
    ) -> None:
        """Write a figure to `path`, whose suffix must be .pdf or .svg. It takes the labels and scales of `plot`."""
        from . import matplotlib_backend

        for name in axes:
            validation.require_choice("a keyword argument of save_plot", name, AxisSettings.__struct_fields__)
        suffix = Path(path).suffix.lower()
        validation.require_choice("the suffix of path", suffix, (".pdf", ".svg"))
        require_replaceable(Path(path), suffix[1:], "the argument `path`")
        figure = apply_axis_settings(self._build_figure(task, kind), AxisSettings(**axes))
        write_atomically(Path(path), matplotlib_backend.render_figures([figure], suffix[1:]))

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write the report and its results file to the directory `folder`, and return the report's path."""
        return html.write_report(self.results, Path(folder), "the argument `folder`")

    def __repr__(self) -> str:
        is_truncated = len(self.summary.ranking.algorithms) > pairwise.MAX_ALGORITHM_COUNT
        tables = []
        for panel in list_table_panels(self.results.exhibits[0]):
            rows = formatting.format_panel_rows(panel)
            shown_rows = rows[:MAX_PRINTED_ROWS] if is_truncated else rows
            footer = f"... and {len(rows) - len(shown_rows)} more in the report" if shown_rows != rows else ""
            tables.append(formatting.join_nonempty("\n", formatting.format_table([panel.header, *shown_rows]), footer))
        return "\n\n".join([self.headline, *tables, *self.summary.notes])

    def _repr_html_(self) -> str:
        panel = list_table_panels(self.results.exhibits[0])[0]
        table = _to_data_frame(formatting.format_panel_rows(panel), panel.header).to_html(index=False)
        return f"<p>{escape(self.headline)}</p>\n{table}"

    def _build_figure(self, task: str | None, kind: str | None) -> Figure:
        if task is None:
            task = next(iter(self.arms))
        validation.require_choice("task", task, self.arms)
        arms = list(map(to_stored_arm, self.arms[task]))
        figures = {"curves": plot_curves(arms), "runs": plots.plot_runs(arms)}
        figures |= {name: plots.plot_panel(panel) for name, panel in self.summary.panels.items()}
        available_figures = {name: figure for name, figure in figures.items() if figure}
        kind = kind or next(iter(available_figures))
        validation.require_choice("kind", kind, available_figures)
        return available_figures[kind]


def compare_arms(
    tasks: dict[str, list[Sample]],
    *,
    paired: bool | None,
    negligible: float | None,
    normalize: bool,
    control: str | None = None,
    optimum: float | None = None,
    notes: Sequence[str] = (),
    options: dict[str, str] | None = None,
    by_evaluations: bool = True,
) -> Comparison:
    """Rank each task's samples, which must have one direction, and test the pairs, or those that include `control`.

    Each task's pairs share one error rate, and so do the pairs over all tasks.
    """
    sorted_samples = {task: sorted(samples, key=compute_sort_key) for task, samples in tasks.items()}
    first_samples = next(iter(sorted_samples.values()))
    ranking = rank_over_tasks(tasks, normalize, optimum)
    if len(tasks) > 1:
        criterion, ranks = "mean rank", {row.name: row.mean_rank for row in ranking.algorithms}
    else:
        criterion, ranks = "median", {row.sample.name: row.rank for row in assign_ranks(first_samples)}
    selection = pairwise.select_pairs(list(ranks), control)
    pairs = pairwise.summarize_pairs(group_by_algorithm(tasks), selection)
    summary = build_summary(ranking, selection, pairs, first_samples[0].measure, normalize)
    cases = PairCases(tasks, summary, control, paired, negligible)

    leaders = [name for name, rank in ranks.items() if rank == min(ranks.values())]
    headline = format_headline(leaders, criterion, control, cases.main, pairs if len(tasks) > 1 else [])
    reported_cases, case_notes = select_reported_cases(cases)
    summary = summary._replace(notes=[*notes, *summary.notes, *case_notes])
    panels = _build_panels(sorted_samples, summary, cases)
    if len(ranks) <= pairwise.MAX_ALGORITHM_COUNT and len(ranks) * len(tasks) <= MAX_REPORTED_CELLS:
        panels.append(ResultsPanel(RESULTS_TITLE, _compute_results_grid(cases, None)))
    tasks_with_curves = [task for task, samples in tasks.items() if any(sample.curves for sample in samples)]
    for task in tasks_with_curves if options else tasks_with_curves[:MAX_SHOWN_TASKS]:
        names, suffix = select_plotted_names([s.name for s in sorted_samples[task]], control, MAX_PLOTTED_LINES)
        arms = [to_stored_arm(sample) for sample in sorted_samples[task] if sample.name in names]
        panels.append(CurvePanel((task or "Curves") + suffix, arms, by_evaluations))
    results = Results(
        format=FORMAT_VERSION,
        provenance=provenance.collect_provenance(Path.cwd(), options or {}, reported_cases),
        claims=reported_cases,
        exhibits=[Exhibit(nodeid="compare", source=SOURCE, caption="Ranks, summaries and curves", panels=panels)],
        papers=[Paper(SOURCE, note=" ".join([headline, *summary.notes]), figures_first=True)],
    )
    return Comparison(results, sorted_samples, summary, headline, cases)


def _compute_results_grid(cases: PairCases, reference: str | None) -> ResultsGrid:
    """Return the grid against `reference`, with the comparison's own decisions if they have the same correction."""
    if reference is None:
        reference = cases.summary.ranking.algorithms[0].name if cases.control is None else cases.control
    is_control = reference == cases.control
    reusable_cases = cases.by_task if cases.are_tasks_reported and (is_control or cases.control is None) else []
    decisions = {(c.arms[0].task, c.arms[0].name, c.arms[1].name): c.decision for c in reusable_cases if c.decision}
    return compute_results_grid(cases.tasks, reference, is_control, cases.paired, cases.negligible, decisions)


def _build_panels(sorted_samples: dict[str, list[Sample]], summary: Summary, cases: PairCases) -> list[Panel]:
    panels: list[Panel] = []
    has_tasks = len(sorted_samples) > 1
    if len(sorted_samples) <= MAX_SHOWN_TASKS and cases.are_tasks_reported:
        rows = build_rank_rows(sorted_samples, cases.by_task, cases.control, marks_bounds=True)
        panels.append(build_table_panel("Ranks", list_rank_columns(cases.control), rows))
    if has_tasks:
        panels.append(build_table_panel("Over all tasks", AGGREGATE_COLUMNS, summary.ranking.algorithms))
    panels += summary.panels.values()  # before the tables of pairs, which are long
    reference = summary.selection.reference
    title = "Every pair" if reference is None else f"Against {reference}"
    if cases.overall or (not has_tasks and reference is None and len(cases.main) > 1):
        rows_without_task = [row[1:] for row in build_pair_rows(cases.main, marks_bounds=True)]
        panels.append(build_table_panel(title, PAIR_COLUMNS[1:], rows_without_task))
    if has_tasks and summary.pairs:
        rows = build_rank_test_rows(summary.pairs, summary.selection.family_size)
        panels.append(build_table_panel(f"{title}, with the tasks as the sample", RANK_TEST_COLUMNS, rows))
    return panels


def _to_data_frame(rows: Sequence[Sequence[Any]], columns: Sequence[str]) -> Any:
    import pandas as pd

    return pd.DataFrame(rows, columns=columns)
