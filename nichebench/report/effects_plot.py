"""A forest plot of a paper's effects: a row for each finding, and a point with its interval for each case."""

import math
import textwrap
from collections.abc import Callable

from ..storage.schema import Case
from . import adapters, formatting
from .findings import Finding
from .style import COLORS, GRAY, Figure, escape_label

_MARKERS_BY_VERDICT = {
    "supported": (COLORS[2], "circle"),
    "contradicted": (COLORS[1], "x"),
    "inconclusive": (GRAY, "circle-open"),
}
_LINEAR_THRESHOLD = 0.02  # the axis is logarithmic beyond this relative effect, on both sides
_MAX_EFFECT = 100.0  # larger relative effects are clipped
_TICKS = {"0": 0.0} | {
    f"{effect:+,.0%}": effect for magnitude in (0.1, 1.0, 10.0) for effect in (-magnitude, magnitude)
}
_TICKS |= {"beyond": _MAX_EFFECT, "below": -_MAX_EFFECT}
_ROWS_PER_PAGE = 14
_MAX_LABELED_ROWS = 200  # more rows are drawn in one figure, without labels

_Row = tuple[str, list[Case]]  # a finding's statement, and its cases
_AnchorFunction = Callable[[str], str]  # returns the HTML id for a node id


def count_omitted_cases(cases: list[Case]) -> int:
    """Return the number of cases that have no relative effect to plot."""
    return sum(not _has_relative_effect(case) for case in cases)


def plot_effects(findings: list[Finding], to_anchor: _AnchorFunction) -> list[Figure]:
    """Return the plot as figures that share their x range, and each fit a printed page."""
    rows = [
        (finding.first_case.statement, cases)
        for finding in findings
        if (cases := list(filter(_has_relative_effect, finding.executed_cases)))
    ]
    x_values = [0.0, *(x for _, cases in rows for case in cases for x in _get_interval_coordinates(case))]
    x_range = [min(x_values) - 0.3, max(x_values) + 0.3]
    page_size = _ROWS_PER_PAGE if len(rows) <= _MAX_LABELED_ROWS else len(rows)
    return [_plot_page(rows[start : start + page_size], x_range, to_anchor) for start in range(0, len(rows), page_size)]


def _plot_page(rows: list[_Row], x_range: list[float], to_anchor: _AnchorFunction) -> Figure:
    points = [
        (case, round(row + 0.5 * ((index + 0.5) / len(cases) - 0.5), 3))
        for row, (_, cases) in enumerate(rows)
        for index, case in enumerate(cases)
    ]
    labels = [statement for statement, _ in rows] if len(rows) <= _ROWS_PER_PAGE else []
    label_style = {"xref": "paper", "x": 0, "xanchor": "left", "showarrow": False}
    layout = {
        "height": 80 + 44 * len(labels) if labels else 700,
        "annotations": [
            label_style | {"text": escape_label(textwrap.shorten(label, 110, placeholder="…")), "y": row - 0.45}
            for row, label in enumerate(labels)
        ],
        "showlegend": True,
        "legend": {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom", "x": 0},
        "xaxis": {
            "tickvals": list(map(_to_coordinate, _TICKS.values())),
            "ticktext": list(_TICKS),
            "side": "top",
            "zeroline": True,
            "range": x_range,
        },
        "yaxis": {
            "tickvals": [row - 0.66 for row in range(len(labels))],
            "showticklabels": False,
            "range": [len(rows) - 0.6, -0.7],
            "fixedrange": True,
        },
    }
    traces = []
    for verdict in _MARKERS_BY_VERDICT:
        if verdict_points := [(case, y) for case, y in points if case.verdict == verdict]:
            traces += _build_traces(verdict, verdict_points, to_anchor)
    return {"data": traces, "layout": layout}


def _build_traces(verdict: str, points: list[tuple[Case, float]], to_anchor: _AnchorFunction) -> list[Figure]:
    """Return the intervals and the markers of the cases with one verdict, given with their y coordinates."""
    color, symbol = _MARKERS_BY_VERDICT[verdict]
    intervals = {
        "x": [x for case, _ in points for x in (*_get_interval_coordinates(case), None)],
        "y": [coordinate for _, y in points for coordinate in (y, y, None)],
        "mode": "lines",
        "line": {"color": color, "width": 1},
        "opacity": 0.6,
        "hoverinfo": "skip",
        "showlegend": False,
        "legendgroup": verdict,
    }
    markers = {
        "x": [_to_coordinate(adapters.get_claimed_change(case)) for case, _ in points],
        "y": [y for _, y in points],
        "text": [escape_label(f"{case.title}: {formatting.format_shift(case)}") for case, _ in points],
        "ids": [to_anchor(case.nodeid) for case, _ in points],
        "mode": "markers",
        "marker": {"color": color, "symbol": symbol, "size": 7},
        "hoverinfo": "text",
        "name": verdict,
        "legendgroup": verdict,
    }
    return [intervals, markers]


def _has_relative_effect(case: Case) -> bool:
    return adapters.get_relative_effect(case) is not None


def _get_interval_coordinates(case: Case) -> list[float]:
    """Return the ends of the interval, or twice the point if the interval excludes the change of the averages."""
    effect = adapters.get_relative_effect(case)
    assert case.decision
    assert effect
    low, high = case.decision.interval
    ends = effect.to_fraction(-math.inf if low is None else low), effect.to_fraction(math.inf if high is None else high)
    if not effect.is_within(case.decision.interval):
        ends = effect.change, effect.change
    return [_to_coordinate(adapters.get_claimed_sign(case) * end) for end in ends]


def _to_coordinate(relative_effect: float) -> float:
    return round(math.asinh(max(-_MAX_EFFECT, min(_MAX_EFFECT, relative_effect)) / _LINEAR_THRESHOLD), 3)
