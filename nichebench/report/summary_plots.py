"""The Plotly figures of summaries over tasks, as plain data."""

from collections.abc import Sequence
from itertools import compress

from ..core.sample import Value
from ..storage.schema import Case, IntervalPanel, ProfilePanel, RankPanel
from .style import (
    BAND_OPACITY,
    COLORS,
    GRAY,
    Figure,
    build_legend_layout,
    escape_label,
    get_color,
    get_dash,
    select_axis_type,
)

_MAX_LABELED_TASKS = 25


def plot_intervals(panel: IntervalPanel) -> Figure:
    """Return each row's estimate as a point on its interval."""
    bars = [_build_line([low, high], [row, row], COLORS[0], 3) for row, (_, _, low, high) in enumerate(panel.rows)]
    points = _build_points([estimate for _, estimate, _, _ in panel.rows], range(len(panel.rows)))
    labels = [f"{name} (diverged)" if estimate is None else name for name, estimate, _, _ in panel.rows]
    axis_type = select_axis_type([value for row in panel.rows for value in row[1:]])
    x_axis = {"title": {"text": escape_label(panel.label)}, "type": axis_type}
    layout: Figure = _build_row_layout(labels) | {"xaxis": x_axis}
    for bar in bars:
        bar["showlegend"] = False
    if finite_bars := [bar for bar in bars if None not in bar["x"]]:
        finite_bars[0] |= {"name": "95% confidence interval", "showlegend": True}
        layout = build_legend_layout(1) | layout | {"height": layout["height"] + 40, "showlegend": True}
    return {"data": [*bars, points | {"showlegend": False}], "layout": layout}


def plot_profiles(panel: ProfilePanel) -> Figure:
    """Return each algorithm's performance profile as steps, in its confidence band."""
    # Losses that reach 0 still need a logarithmic axis. The step next to 0 shows their fraction.
    axis_type = select_axis_type([x for x in panel.x if x], min_log_ratio=1000)
    is_shown = [axis_type == "linear" or x > 0 for x in panel.x]
    bands, lines = [], []
    for index, (name, series) in enumerate(panel.lines.items()):
        x, fractions, low, high = (list(compress(values, is_shown)) for values in (panel.x, *series))
        color = get_color(index)
        group = {"legendgroup": str(index)}
        fill = {"fill": "toself", "fillcolor": color, "opacity": BAND_OPACITY, "hoverinfo": "skip", "showlegend": False}
        if low:
            (low_x, low_y), (high_x, high_y) = _to_steps(x, low), _to_steps(x, high)
            bands.append(_build_line(low_x + high_x[::-1], low_y + high_y[::-1], color, 0) | fill | group)
        line = _build_line(*_to_steps(x, fractions), color, 2, get_dash(index))
        lines.append(line | group | {"name": escape_label(name)})
    x_label, y_label = map(escape_label, panel.labels)
    layout = build_legend_layout(len(lines), "bands: 95% confidence intervals" if bands else "") | {
        "xaxis": {"title": {"text": x_label}, "type": axis_type},
        "yaxis": {"title": {"text": y_label}, "range": [0, 1.02]},
    }
    return {"data": bands + lines, "layout": layout}


def plot_critical_differences(panel: RankPanel) -> Figure:
    """Return Demšar's diagram, in which bars join the algorithms that cannot be told apart.

    The better half of the algorithms is labeled on the left.
    """
    if panel.reference:
        return _plot_ranks_against_reference(panel)
    ranks = list(panel.mean_ranks.values())
    count = len(ranks)
    cliques = [[panel.mean_ranks[name] for name in group] for group in panel.groups]
    left_count = (count + 1) // 2
    first_label_y = 1 + len(cliques) / 2
    traces, labels = [], []
    for index, (name, rank) in enumerate(panel.mean_ranks.items()):
        if index < left_count:
            x, y, anchor = 0.9, first_label_y + index, "right"
        else:
            x, y, anchor = count + 0.1, first_label_y + (count - 1 - index), "left"
        traces.append(_build_line([rank, rank, x], [0, y, y], GRAY, 1.5))
        text = f" {escape_label(name)} ({rank:.2f}) "
        labels.append({"text": text, "x": x, "y": y, "xanchor": anchor, "showarrow": False})
    for row, clique in enumerate(cliques, 1):
        traces.append(_build_line([clique[0] - 0.03, clique[-1] + 0.03], [row / 2, row / 2], COLORS[0], 3))
        traces.append(_build_points(clique, [row / 2] * len(clique)))  # a bar may pass an algorithm that it omits
    traces += [_build_line([1, count], [0, 0], GRAY, 2), _build_points(ranks, [0] * count)]
    ticks = list(range(1, count + 1, 1 + count // 15))
    label_width = 0.55 * count
    difference = panel.critical_difference
    method = "Wilcoxon's tests, Holm's correction" if difference is None else f"critical difference {difference:.2f}"
    y_max = first_label_y + left_count
    layout = {
        "height": int(90 + 26 * y_max),
        "showlegend": False,
        "annotations": labels,
        "xaxis": {
            "title": {"text": f"mean rank ({method})"},
            "showgrid": False,
            "range": [1 - label_width, count + label_width],
            "tickvals": ticks,
            "ticktext": list(map(str, ticks)),
        },
        "yaxis": {"visible": False, "range": [-0.3, y_max], "fixedrange": True},
    }
    return {"data": traces, "layout": layout}


def plot_task_probabilities(case: Case) -> Figure | None:
    """Return each task's probability that a run of a is lower than a run of b."""
    if not (case.decision and case.decision.shares):
        return None
    rows = sorted(
        (contribution.chance_lower, part.task)
        for contribution, part in zip(case.decision.shares, case.arms[0].parts, strict=True)
    )
    tasks = [task for _, task in rows]
    points = _build_points([probability for probability, _ in rows], range(len(rows)))
    points["text"] = list(map(escape_label, tasks))
    x_axis = {"title": {"text": "chance that a run of a is lower than one of b"}, "range": [-0.03, 1.03]}
    layout = _build_row_layout(tasks) | {"xaxis": x_axis}
    if len(rows) > _MAX_LABELED_TASKS:
        layout |= {"height": 320, "yaxis": {"visible": False}}
    return {"data": [_build_line([0.5, 0.5], [-0.6, len(rows) - 0.4], GRAY, 1, "dash"), points], "layout": layout}


def _plot_ranks_against_reference(panel: RankPanel) -> Figure:
    """Return a row for each algorithm, with a marker that shows whether it differs from the reference."""
    joined_names = {name for group in panel.groups for name in group} - {panel.reference}
    names, reference = list(panel.mean_ranks), escape_label(panel.reference)
    reference_rank = panel.mean_ranks[panel.reference]
    traces = [_build_line([reference_rank] * 2, [-0.6, len(names) - 0.4], GRAY, 1, "dash") | {"showlegend": False}]
    for label, members, color, symbol in (
        (reference, {panel.reference}, COLORS[0], "diamond"),
        (f"cannot be told apart from {reference}", joined_names, GRAY, "circle"),
        (f"differs from {reference}", set(names) - joined_names - {panel.reference}, COLORS[1], "square"),
    ):
        if rows := [row for row, name in enumerate(names) if name in members]:
            points = _build_points([panel.mean_ranks[names[row]] for row in rows], rows)
            traces.append(points | {"name": label, "marker": {"color": color, "size": 8, "symbol": symbol}})
    layout = build_legend_layout(3) | _build_row_layout(names)
    layout |= {"height": layout["height"] + 80, "showlegend": True, "xaxis": {"title": {"text": "mean rank"}}}
    return {"data": traces, "layout": layout}


def _to_steps(x: list[float], y: list[float]) -> tuple[list[float], list[float]]:
    """Return the corners of a line that keeps each y up to the next x."""
    step_x, step_y = x[:1], y[:1]
    for next_x, next_y in zip(x[1:], y[1:], strict=True):
        if next_y != step_y[-1] or next_x == x[-1]:
            step_x += [next_x, next_x]
            step_y += [step_y[-1], next_y]
    return step_x, step_y


def _build_row_layout(labels: list[str]) -> Figure:
    y_axis = {
        "tickvals": list(range(len(labels))),
        "ticktext": list(map(escape_label, labels)),
        "range": [len(labels) - 0.4, -0.6],
        "fixedrange": True,
    }
    return {"height": 70 + 24 * len(labels), "showlegend": False, "yaxis": y_axis}


def _build_line(x: Sequence[Value], y: Sequence[float], color: str, width: float, dash: str = "solid") -> Figure:
    return {"x": list(x), "y": list(y), "mode": "lines", "line": {"color": color, "width": width, "dash": dash}}


def _build_points(x: Sequence[Value], y: Sequence[float]) -> Figure:
    return {
        "x": list(x),
        "y": list(y),
        "mode": "markers",
        "marker": {"color": COLORS[0], "size": 8},
        "hoverinfo": "x+text",
    }
