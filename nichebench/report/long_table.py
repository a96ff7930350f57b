"""Renders results as a table in long format, which pandas and IOHanalyzer read."""

import csv
import io
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from ..analysis.descriptive import is_curve_maximized
from ..core.experiment import HIDDEN
from ..storage.baseline import is_baseline
from ..storage.conversion import to_task_sample
from ..storage.schema import CurvePanel, Results, StoredArm
from . import adapters

COLUMNS = ("algorithm", "task", "run", "evaluations", "value")
Row = tuple[str, str, int, float, float]
_Points = dict[tuple[int, float], float]  # values by run and evaluations
_SeriesKey = tuple[str, str, tuple[object, ...]]  # the algorithm, the task, and the rest of the configuration


def iterate_rows(results: Results) -> Iterator[Row]:
    """Yield each run's downsampled curve once, even if claims share it. A run without a curve has one row."""
    series: dict[_SeriesKey, _Points] = {}
    has_settings = not is_baseline(results)
    for nodeid, arm in _iterate_arms(results):
        points = _collect_points(arm)
        series.setdefault(_get_series_key(nodeid, arm, points, has_settings), {}).update(points)
    name_counts = Counter[tuple[str, str]]()
    for (name, task, _), points in series.items():
        name_counts[name, task] += 1
        unique_name = f"{name} #{name_counts[name, task]}" if name_counts[name, task] > 1 else name
        for (run, evaluations), value in sorted(points.items()):
            yield unique_name, task, run, evaluations, value


def render_results(results: Results) -> str:
    """Return the table as CSV."""
    rows = [
        (_escape_formula(name), _escape_formula(task), run, f"{evaluations:.15g}", value)
        for name, task, run, evaluations, value in iterate_rows(results)
    ]
    buffer = io.StringIO()
    csv.writer(buffer).writerows([COLUMNS, *rows])
    return buffer.getvalue()


def _iterate_arms(results: Results) -> Iterator[tuple[str, StoredArm]]:
    """Yield every arm on each of its tasks, with the node id of its case or exhibit."""
    for case in results.claims:
        for arm in case.source_arms:
            for part in [replace(part, name=arm.name) for part in arm.parts] or [arm]:
                if not adapters.is_constant(part):
                    yield case.nodeid, part
    for exhibit in results.exhibits:
        for panel in exhibit.panels:
            if isinstance(panel, CurvePanel):
                yield from ((exhibit.nodeid, arm) for arm in panel.arms)


def _get_series_key(nodeid: str, arm: StoredArm, points: _Points, has_settings: bool) -> _SeriesKey:
    """Return a key that only the same arm shares. If its settings are incomplete, its test and `points` identify it."""
    is_ambiguous = not has_settings or any(HIDDEN in text for text in arm.settings.values())
    configuration = (
        arm.curve_label,
        *(arm.settings.get(name) for name in ("algorithm", "task", "budget", "function")),
        "" if arm.curves else arm.measure,
        nodeid if "function" in arm.settings or is_ambiguous else "",
        frozenset(points.items()) if is_ambiguous else None,
    )
    return str(arm.name), str(arm.task or nodeid), configuration


def _collect_points(arm: StoredArm) -> _Points:
    sample = to_task_sample(arm)
    if not sample.curves:
        return {(run, 1): value for run, value in enumerate(sample.to_array().tolist(), 1)}
    worst_value = float("-inf" if is_curve_maximized(sample) else "inf")
    return {
        (index * sample.pool + 1, evaluations): worst_value if value is None else value
        for group in sample.curves
        for index, values in zip(group.runs, group.values, strict=True)
        for evaluations, value in zip(group.evaluations, values, strict=True)
        if evaluations or value is not None
    }


def _escape_formula(cell: str) -> str:
    """Prefix an apostrophe to a cell that a spreadsheet would evaluate as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell
