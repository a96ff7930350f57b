"""The colors, line styles and helpers that all figures share."""

import html
from collections.abc import Sequence
from typing import Any

Figure = dict[str, Any]  # Plotly's JSON for a figure, or for a part of one
GRAY = "#777777"
COLORS = (
    *("#0072b2", "#d55e00", "#009e73", "#b5529a", "#c98a00", "#3fa2d9", GRAY),  # after Okabe and Ito
    *("#7b52d6", "#d7263d", "#7a9a01", "#00a6a6", "#96603a", "#f06eaa", "#4a6785"),
)
BAND_OPACITY = 0.16
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash")


def get_color(index: int) -> str:
    """Return the color of the series at `index`."""
    return COLORS[index % len(COLORS)]


def get_dash(index: int) -> str:
    """Return the line style of the series at `index`."""
    return _DASHES[index % len(_DASHES)]


def build_legend_layout(series_count: int, title: str = "") -> Figure:
    """Return the layout of a figure with a legend entry for each series below the plot, under `title`."""
    legend = {"yref": "container", "y": 0, "yanchor": "bottom", "x": 0, "tracegroupgap": 0}
    return {
        "height": 320 + 20 * (series_count + bool(title)),
        "showlegend": True,
        "legend": legend | {"title": {"text": title}},
    }


def select_axis_type(values: Sequence[float | None], min_log_ratio: float = 10) -> str:
    """Return "log" if `values` are positive and span a factor above `min_log_ratio`, and else "linear"."""
    numbers = [value for value in values if value is not None]
    return "log" if numbers and 0 < min_log_ratio * min(numbers) < max(numbers) else "linear"


def escape_label(text: str) -> str:
    """Escape `text`, since Plotly interprets HTML tags in labels."""
    return html.escape(text, quote=False)
