"""The Plotly figures of cases, panels and histories, as plain data that the page draws on demand."""

import math
from collections.abc import Callable, Container, Sequence
from functools import partial

from ..analysis.descriptive import Average, compute_finite_median
from ..core.sample import to_values
from ..storage.schema import (
    Case,
    CurvePanel,
    HistoryPoint,
    IntervalPanel,
    Panel,
    ProfilePanel,
    RankPanel,
    StoredArm,
    SurfacePanel,
)
from . import adapters, formatting, level_plot, summary_plots
from .axis_settings import apply_axis_settings
from .curve_plot import plot_curves
from .style import BAND_OPACITY, COLORS, GRAY, Figure, escape_label, get_color, select_axis_type

FigureBuilder = Callable[[], Figure | None]  # returns None if there is nothing to draw
_MARKER_SYMBOLS = ("circle", "diamond", "square", "triangle-up", "star")
_MAX_HISTORY_TICKS = 12


def plot_panel(panel: Panel) -> Figure | None:
    """Return the figure of `panel`, or None for a table."""
    match panel:
        case CurvePanel():
            figure = plot_curves(panel.arms, panel.by_evaluations)
            return figure and apply_axis_settings(figure, panel.axes)
        case SurfacePanel():
            return _plot_surface(panel)
        case IntervalPanel():
            return summary_plots.plot_intervals(panel)
        case ProfilePanel():
            return summary_plots.plot_profiles(panel)
        case RankPanel():
            return summary_plots.plot_critical_differences(panel)
    return None


def plot_case(case: Case) -> dict[str, Figure | None]:
    """Return the figures of `case`, by kind."""
    return {kind: build_figure() for kind, build_figure in get_case_builders(case).items()}


def get_case_builders(case: Case) -> dict[str, FigureBuilder]:
    """Return the functions that build the figures of `case`, by kind."""
    if not case.arms:
        return {}
    effect: dict[str, FigureBuilder] = {}
    if case.decision:
        effect["effect"] = partial(_plot_pair_effects if case.form else _plot_effect, case)
    if case.arms[0].parts:  # runs on different tasks have no common axis
        return {"tasks": partial(summary_plots.plot_task_probabilities, case), **effect}
    is_paired = bool(case.decision and case.decision.wins and not adapters.is_constant(case.arms[1]))
    average = adapters.get_tested_average(case)
    builders: dict[str, FigureBuilder] = {}
    if case.levels:
        builders["trend"] = partial(level_plot.plot_levels, case.arms, case.levels, len(case.arms), is_paired, average)
    else:
        builders["runs"] = partial(plot_runs, case.arms, is_paired and len(case.arms) == 2, average)
    if operands := [arm for arm in case.operands if not adapters.is_constant(arm)]:
        names, group_size = [arm.name for arm in operands], 1 if len(operands) % 2 else 2
        builders["interaction"] = partial(level_plot.plot_levels, operands, names, group_size, group_size > 1, average)
    builders |= effect
    if any(arm.curves for arm in case.source_arms):
        builders["curves"] = partial(plot_curves, case.source_arms)
    return builders


def plot_runs(arms: Sequence[StoredArm], is_paired: bool = False, average: Average = "median") -> Figure:
    """Return a point for each run and a line at each arm's average. The arm's label counts its diverged runs."""
    lines = [_build_pair_lines(*arms)] if is_paired else []
    points, labels = [], []
    for row, arm in enumerate(arms):
        if adapters.is_constant(arm):
            y_range, dash = [-0.6, len(arms) - 0.6], "dash"
        else:
            y_range, dash = [row - 0.27, row + 0.27], "solid"
            points.append(_build_run_points(arm, row))
        if math.isfinite(x := adapters.get_average(arm, average)):
            line = {"color": get_color(row), "width": 2, "dash": dash}
            lines.append(
                {"type": "scatter", "mode": "lines", "x": [x, x], "y": y_range, "line": line, "hoverinfo": "x"}
            )
        text = f"{escape_label(arm.name)} ({formatting.format_sample_size(arm)})"
        labels.append({"text": text, "xref": "paper", "x": 0, "y": row - 0.42, "showarrow": False, "xanchor": "left"})
    axis_type = select_axis_type([value for arm in arms for value in arm.values])
    layout = {
        "height": 70 + 85 * len(arms),
        "showlegend": False,
        "annotations": labels,
        "xaxis": {"title": {"text": escape_label(arms[0].measure)}, "type": axis_type},
        "yaxis": {"visible": False, "range": [len(arms) - 0.6, -0.6], "fixedrange": True},
    }
    return {"data": lines + points, "layout": layout}


def plot_history(snapshots: Sequence[HistoryPoint], omitted_indices: Container[int] = ()) -> Figure:
    """Return a line through the snapshots' medians, and a point for each run, except at `omitted_indices`."""
    labels = [escape_label(snapshot.label) for snapshot in snapshots]
    runs = [
        (index, value)
        for index, snapshot in enumerate(snapshots)
        if index not in omitted_indices
        for value in snapshot.values
        if value is not None
    ]
    points: Figure = {
        "x": [index for index, _ in runs],
        "y": [value for _, value in runs],
        "name": "runs",
        "mode": "markers",
        "marker": {"color": GRAY, "size": 5, "opacity": 0.5},
    }
    medians: Figure = {
        "y": to_values(compute_finite_median(snapshot.values) for snapshot in snapshots),
        "text": labels,
        "name": "median (a square if accepted)",
        "mode": "lines+markers",
        "line": {"color": COLORS[0]},
        "marker": {"symbol": ["square" if snapshot.accepted else "circle-open" for snapshot in snapshots], "size": 9},
    }
    if omitted_indices:
        medians["marker"]["size"] = [0 if index in omitted_indices else 9 for index in range(len(snapshots))]
    stride = math.ceil(len(snapshots) / _MAX_HISTORY_TICKS)
    layout = {
        "height": 300,
        "xaxis": {"tickvals": list(range(0, len(snapshots), stride)), "ticktext": labels[::stride]},
        "yaxis": {"type": select_axis_type(points["y"] + medians["y"])},
        "legend": {"orientation": "h", "y": 1.15},
    }
    return {"data": [points, medians], "layout": layout}


def _plot_pair_effects(case: Case) -> Figure:
    """Return the shift of each pair, with its interval."""
    rows = [
        (formatting.format_pair(pair), pair.decision.shift, *pair.decision.interval)
        for pair in adapters.list_pair_cases(case)
        if pair.decision
    ]
    figure = summary_plots.plot_intervals(IntervalPanel("", formatting.get_effect_name(case), rows))
    figure["layout"]["xaxis"] |= {"zeroline": True, "zerolinecolor": "#888", "rangemode": "tozero", "type": "linear"}
    return figure


def _plot_effect(case: Case) -> Figure | None:
    """Return the shift with its interval, drawn over the claimed region."""
    if not (case.decision and case.region) or case.decision.shift is None:
        return None
    average_b = adapters.get_average(case.arms[1], adapters.get_tested_average(case))
    if not math.isfinite(average_b):
        return None
    shift = case.decision.shift
    low, high = case.decision.interval
    claimed_range = case.region.compute_shift_range(average_b)
    published_shift = _get_published_shift(case)
    x_values = [x for x in (0, shift, published_shift, low, high, *to_values(claimed_range)) if x is not None]
    padding = 0.15 * (max(x_values) - min(x_values)) or 1
    x_min, x_max = min(x_values) - padding, max(x_values) + padding
    region_min, region_max = max(x_min, claimed_range[0]), min(x_max, claimed_range[1])
    y_min, y_max = -1.8, 1.6

    shared: Figure = {"type": "scatter", "hoverinfo": "x", "line": {"color": COLORS[0], "width": 3}}
    interval = [x_min if low is None else low, x_max if high is None else high]
    traces = [
        shared | {"x": interval, "y": [0, 0], "mode": "lines"},
        shared | {"x": [shift], "y": [0], "mode": "markers", "marker": {"size": 11, "color": COLORS[0]}},
    ]
    annotations = [{"text": "claimed", "x": (region_min + region_max) / 2, "y": 1.1, "showarrow": False}]
    if published_shift is not None:
        marker = {"size": 11, "color": COLORS[1], "symbol": "triangle-up"}
        traces.append(shared | {"x": [published_shift], "y": [-0.6], "mode": "markers", "marker": marker})
        annotations.append({"text": "published", "x": published_shift, "y": -1.3, "showarrow": False})
    region_shape = {
        "type": "rect",
        "x0": region_min,
        "x1": region_max,
        "y0": y_min,
        "y1": y_max,
        "fillcolor": COLORS[2],
        "opacity": BAND_OPACITY,
        "line": {"width": 0},
        "layer": "below",
    }
    layout = {
        "height": 140,
        "showlegend": False,
        "xaxis": {
            "title": {"text": f"{formatting.get_effect_name(case)} from b to a"},
            "range": [x_min, x_max],
            "zeroline": True,
            "zerolinecolor": "#888",
        },
        "yaxis": {"visible": False, "range": [y_min, y_max], "fixedrange": True},
        "shapes": [region_shape],
        "annotations": annotations,
    }
    return {"data": traces, "layout": layout}


def _plot_surface(panel: SurfacePanel) -> Figure:
    x_label, y_label, z_label = map(escape_label, panel.labels)
    trace = {
        "type": "heatmap",
        "x": panel.x,
        "y": panel.y,
        "z": panel.z,
        "colorscale": "Viridis",
        "zsmooth": "best",
        "zmin": panel.z_range[0],
        "zmax": panel.z_range[1],
        "colorbar": {"title": {"text": z_label}, "thickness": 12},
    }
    layout = {
        "height": 320,
        "xaxis": {"title": {"text": x_label}, "constrain": "domain"},
        "yaxis": {"title": {"text": y_label}, "scaleanchor": "x", "constrain": "domain"},
    }
    return {"data": [trace], "layout": layout}


def _build_run_points(arm: StoredArm, row: int) -> Figure:
    runs = {index: value for index, value in enumerate(arm.values) if value is not None}
    symbol = _MARKER_SYMBOLS[row % len(_MARKER_SYMBOLS)]
    return {
        "type": "scatter",
        "mode": "markers",
        "x": list(runs.values()),
        "y": [_add_jitter(row, index) for index in runs],
        "customdata": [index + 1 for index in runs],
        "hovertemplate": "run %{customdata}: %{x:.5g}<extra></extra>",
        "marker": {"color": get_color(row), "symbol": symbol, "size": 8, "opacity": 0.8},
    }


def _build_pair_lines(a: StoredArm, b: StoredArm) -> Figure:
    """Return a line between the two runs of each seed on which neither diverged."""
    pairs = {index: pair for index, pair in enumerate(zip(a.values, b.values, strict=True)) if None not in pair}
    return {
        "x": [x for pair in pairs.values() for x in (*pair, None)],
        "y": [y for index in pairs for y in (_add_jitter(0, index), _add_jitter(1, index), None)],
        "mode": "lines",
        "line": {"color": GRAY, "width": 1},
        "opacity": 0.4,
        "hoverinfo": "skip",
    }


def _add_jitter(row: int, run_index: int) -> float:
    return round(row + 0.4 * ((run_index * 0.618 + 0.5) % 1 - 0.5), 3)


def _get_published_shift(case: Case) -> float | None:
    a, b = (figure for _, figure in adapters.match_case_figures(case)[:2])
    return None if isinstance(a, str) or isinstance(b, str) else a - b
