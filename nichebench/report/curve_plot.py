"""The Plotly figure of several arms' learning curves."""

from collections.abc import Sequence

import numpy as np

from ..analysis.descriptive import compute_curve_quartiles
from ..core.sample import Value, to_values
from ..storage.conversion import to_task_sample
from ..storage.schema import StoredArm
from .style import BAND_OPACITY, Figure, build_legend_layout, escape_label, get_color, get_dash, select_axis_type

_DIGITS = 5
_INITIAL_FRACTION = 0.05  # of the x range; it may exceed the y range, so that the end of a curve is legible


def plot_curves(arms: Sequence[StoredArm], by_evaluations: bool | None = None) -> Figure | None:
    """Return each arm's median curve in its interquartile band, or None if no arm has curves.

    A cross marks the last point of a median that diverges.
    """
    arms = [arm for arm in arms if arm.curves]
    if not arms:
        return None
    if by_evaluations is None:
        by_evaluations = _should_plot_by_evaluations(arms)
    bands, lines = [], []
    visible_values: list[Value] = []
    for index, arm in enumerate(arms):
        x, quartiles = compute_curve_quartiles(to_task_sample(arm), by_evaluations)
        low, median, high = quartiles
        color = get_color(index)
        shared: Figure = {"type": "scatter", "mode": "lines", "legendgroup": str(index)}
        name = escape_label(arm.name)
        if diverged_count := arm.values.count(None):
            name += f" ({diverged_count} diverged)"
        bands.append(shared | _build_band(x, low, high, color))
        line = {"color": color, "dash": get_dash(index), "width": 2}
        lines.append(shared | {"x": x.tolist(), "y": to_values(median, _DIGITS), "name": name, "line": line})
        if marker := _build_divergence_marker(x, median, name, color):
            lines.append(shared | marker)
            visible_values += marker["y"]
        visible_values += to_values(quartiles[:, x >= _INITIAL_FRACTION * x[-1]].ravel())
    layout = build_legend_layout(len(arms), "lines: medians; bands: quartiles") | {
        "xaxis": {"title": {"text": escape_label(arms[0].cost_label or "evaluations") if by_evaluations else "steps"}},
        "yaxis": {"title": {"text": escape_label(arms[0].curve_label)}, **_fit_axis(visible_values)},
    }
    return {"data": bands + lines, "layout": layout}


def _should_plot_by_evaluations(arms: Sequence[StoredArm]) -> bool:
    """Return whether the arms' total evaluations agree within a factor of 2, and their total steps do not."""
    steps = [max(group.steps[-1] for group in arm.curves) for arm in arms]
    evaluations = [max(group.evaluations[-1] for group in arm.curves) for arm in arms]
    return max(steps) > 2 * min(steps) and max(evaluations) <= 2 * min(evaluations)


def _build_band(x: np.ndarray, low: np.ndarray, high: np.ndarray, color: str) -> Figure:
    is_finite = np.isfinite(low) & np.isfinite(high)
    return {
        "x": [*x[is_finite].tolist(), *x[is_finite][::-1].tolist()],
        "y": to_values([*low[is_finite], *high[is_finite][::-1]], _DIGITS),
        "fill": "toself",
        "fillcolor": color,
        "opacity": BAND_OPACITY,
        "line": {"width": 0},
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _build_divergence_marker(x: np.ndarray, median: np.ndarray, name: str, color: str) -> Figure | None:
    finite_indices = np.flatnonzero(np.isfinite(median))
    if not finite_indices.size or np.isfinite(median[-1]):
        return None
    last_index = finite_indices[-1]
    return {
        "x": [x[last_index].item()],
        "y": to_values([median[last_index]], _DIGITS),
        "name": name,
        "showlegend": False,
        "mode": "markers",
        "marker": {"color": color, "symbol": "x", "size": 10},
    }


def _fit_axis(values: Sequence[Value]) -> Figure:
    """Return the type and the range of an axis that spans `values`, or no settings if they are all equal."""
    numbers = np.array([value for value in values if value is not None])
    if not numbers.size or numbers.min() == numbers.max():
        return {}
    axis_type = select_axis_type(values)
    low, high = np.log10([numbers.min(), numbers.max()]) if axis_type == "log" else (numbers.min(), numbers.max())
    return {"type": axis_type, "range": [float(low - 0.05 * (high - low)), float(high + 0.1 * (high - low))]}
