"""Plots arms side by side along the x axis: the levels of a trend, or the operands of differences."""

from collections.abc import Sequence

from ..analysis.descriptive import Average
from ..core.sample import to_values
from ..storage.schema import StoredArm
from . import adapters
from .style import Figure, escape_label, get_color, select_axis_type


def plot_levels(
    arms: Sequence[StoredArm], labels: Sequence[str], group_size: int, is_paired: bool, average: Average
) -> Figure:
    """Return each arm's runs above its label. Within each `group_size` arms, lines join the averages and the seeds."""
    traces: list[Figure] = []
    for start in range(0, len(arms), group_size):
        group, color = arms[start : start + group_size], get_color(start // group_size)
        x = list(range(start, start + len(group)))
        if is_paired:
            seeds = list(zip(*(arm.values for arm in group), strict=False))
            seed_lines: Figure = {"x": [*x, None] * len(seeds), "y": [y for values in seeds for y in (*values, None)]}
            traces.append(seed_lines | {"mode": "lines", "line": {"color": color, "width": 1}, "opacity": 0.2})
        runs: Figure = {
            "x": [index for index, arm in enumerate(group, start) for _ in arm.values],
            "y": [value for arm in group for value in arm.values],
        }
        averages: Figure = {"x": x, "y": to_values(adapters.get_average(arm, average) for arm in group)}
        traces += [
            runs | {"mode": "markers", "marker": {"color": color, "size": 6, "opacity": 0.5}},
            averages | {"mode": "lines", "line": {"color": color, "width": 3}},
            averages | {"mode": "markers", "marker": {"color": color, "size": 11, "symbol": "diamond"}},
        ]
    ticks = [
        escape_label(f"{label} ({arm.values.count(None)} diverged)" if None in arm.values else label)
        for label, arm in zip(labels, arms, strict=True)
    ]
    axis_type = select_axis_type([value for arm in arms for value in arm.values])
    layout = {
        "height": 300,
        "showlegend": False,
        "xaxis": {"tickvals": list(range(len(arms))), "ticktext": ticks, "range": [-0.5, len(arms) - 0.5]},
        # On a logarithmic axis, equal differences would not be parallel.
        "yaxis": {"title": {"text": escape_label(arms[0].measure)}, "type": "linear" if group_size == 2 else axis_type},
    }
    return {"data": [trace | {"hoverinfo": "y"} for trace in traces], "layout": layout}
