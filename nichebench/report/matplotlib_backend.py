"""Renders the report's Plotly figures as PDF or SVG with Matplotlib."""

import html
import io
import warnings
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.cbook import pts_to_poststep, pts_to_prestep
from matplotlib.figure import Figure as MatplotlibFigure
from tqdm import tqdm

from .. import validation
from ..storage.schema import Results, ResultsPanel, TablePanel
from . import plots
from .formatting import join_truncated
from .style import Figure

WIDTH_INCHES = 6
PIXELS_PER_INCH = 110  # converts the height of a Plotly figure
MAX_LISTED_FIGURES = 20
MAX_DRAWN_FIGURES = 50  # a comparison has thousands, and Matplotlib draws about five a second
# Text is not converted to paths or parsed as mathematics, and the output is deterministic.
_RC_PARAMS = {
    "text.parse_math": False,
    "font.size": 9,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "nichebench",
}
_LINE_STYLES = {"solid": "-", "dash": "--", "dot": ":", "dashdot": "-.", "longdash": (0, (8, 3))}
_STEP_FUNCTIONS = {"hv": pts_to_poststep, "vh": pts_to_prestep}  # by Plotly's line.shape
_MARKERS = {"x": "X", "circle": "o", "diamond": "D", "square": "s", "triangle-up": "^", "star": "*"}


def render_matching_figures(
    results: Results, query: str, file_format: str, draws_all: bool = False
) -> tuple[bytes, str]:
    """Return a file with the figure named `query`, or else with those whose names contain it, and a note.

    Unless `draws_all` is set, the file has at most MAX_DRAWN_FIGURES figures. The note says what it omits, or is "".

    Raises:
        ValueError: If no figure matches, or several do and `file_format` is "svg".
    """
    builders = _collect_builders(results)
    names = [query] if query in builders else [name for name in builders if query.lower() in name.lower()]
    figures = _build_figures(builders, names, None if draws_all else MAX_DRAWN_FIGURES + 1)
    is_truncated = not draws_all and len(figures) > MAX_DRAWN_FIGURES
    if not figures or (file_format == "svg" and len(figures) > 1):
        choices = list(figures or _build_figures(builders, list(builders), MAX_LISTED_FIGURES + 1))
        listing = join_truncated(choices, MAX_LISTED_FIGURES, "; ") or "there are none"
        count = f"more than {MAX_DRAWN_FIGURES}" if is_truncated else len(figures)
        raise ValueError(f"{count} figures match {query!r}; choose one with --figure: {listing}")
    note = ""
    if is_truncated:
        omitted_count = len(names) - names.index(figures.popitem()[0])
        note = (
            f"only the first {MAX_DRAWN_FIGURES} figures are drawn, and up to {omitted_count:,} more are omitted: "
            "choose figures with --figure TEXT, or draw every one with --all"
        )
    return render_figures(list(figures.values()), file_format, list(figures) if len(figures) > 1 else None, note), note


def render_figures(
    figures: Sequence[Figure], file_format: str, titles: Sequence[str] | None = None, note: str = ""
) -> bytes:
    """Return an "svg" file of the first figure, or a "pdf" file with a page for each and a last page for a `note`."""
    buffer = io.BytesIO()
    with matplotlib.rc_context(_RC_PARAMS), warnings.catch_warnings():  # type: ignore[arg-type]
        # An SVG viewer uses its own fonts, but a PDF would silently show a missing glyph as a box.
        warnings.filterwarnings("ignore" if file_format == "svg" else "error", "Glyph .* missing")
        try:
            if file_format == "svg":
                _draw_figure(figures[0], title="").savefig(buffer, format="svg", metadata={"Date": None})
            else:
                with PdfPages(buffer, metadata={"CreationDate": None}) as pages:
                    progress = tqdm(figures, unit="figure", disable=None, delay=1, leave=False)
                    for figure, title in zip(progress, titles or [""] * len(figures), strict=True):
                        pages.savefig(_draw_figure(figure, title))
                    if note:
                        page = MatplotlibFigure(figsize=(WIDTH_INCHES, 1))
                        page.text(0.05, 0.5, f"nichebench report: {note}", va="center", wrap=True)
                        pages.savefig(page)
        except UserWarning as warning:
            raise ValueError(
                f"{warning} Write an SVG, or set font.family in matplotlibrc to a font that has this glyph."
            ) from None
    return buffer.getvalue()


def draw_into_axes(plotly_figure: Figure, axes: Axes) -> Axes:
    """Draw a figure into a user's `axes`, with the legend inside them, and return them."""
    validation.require_instance("ax", axes, Axes, "plt.subplots()[1]")
    if legend_arguments := _draw_content(plotly_figure, axes):
        for text in axes.legend(**legend_arguments).get_texts():
            text.set_parse_math(False)
    return axes


def _collect_builders(results: Results) -> dict[str, plots.FigureBuilder]:
    """Return a builder for each figure, by unique name: exhibits, then cases over several tasks, then other cases."""
    named_builders: list[tuple[str, plots.FigureBuilder]] = [
        (f"{exhibit.source}: {panel.title}", partial(plots.plot_panel, panel))
        for exhibit in results.exhibits
        for panel in exhibit.panels
        if not isinstance(panel, TablePanel | ResultsPanel)
    ]
    for case in sorted(results.claims, key=lambda case: not any(arm.parts for arm in case.arms)):
        named_builders += [(f"{case.title}: {kind}", build) for kind, build in plots.get_case_builders(case).items()]
    builders, name_counts = {}, Counter[str]()
    for name, build in named_builders:
        name_counts[name] += 1
        builders[f"{name} ({name_counts[name]})" if name_counts[name] > 1 else name] = build
    return builders


def _build_figures(
    builders: dict[str, plots.FigureBuilder], names: list[str], max_count: int | None
) -> dict[str, Figure]:
    """Return the first `max_count` figures that exist among `names`, without building any later one."""
    return dict(islice(((name, figure) for name in names if (figure := builders[name]())), max_count))


def _draw_figure(plotly_figure: Figure, title: str) -> MatplotlibFigure:
    layout = plotly_figure["layout"]
    height_inches = layout["height"] / PIXELS_PER_INCH + (0.3 if title else 0)
    figure = MatplotlibFigure(figsize=(WIDTH_INCHES, height_inches), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(title, loc="left", fontsize=9, wrap=True)
    if legend_arguments := _draw_content(plotly_figure, axes):
        column_count = 2 if max(map(len, legend_arguments["labels"])) < 35 else 1
        figure.legend(**legend_arguments, loc="outside lower left", ncols=column_count)
    return figure


def _draw_content(plotly_figure: Figure, axes: Axes) -> dict[str, Any]:
    """Draw everything but the legend, and return the legend's arguments, which are empty if it has none."""
    layout = plotly_figure["layout"]
    legend_artists = {}
    traces = plotly_figure["data"]
    for previous_trace, trace in zip([None, *traces], traces, strict=False):
        artist = _draw_trace(axes, trace, previous_trace)
        if "name" in trace and trace.get("showlegend", True):
            legend_artists[html.unescape(trace["name"])] = artist
    for shape in layout.get("shapes", []):
        axes.axvspan(shape["x0"], shape["x1"], color=shape["fillcolor"], alpha=shape["opacity"], linewidth=0)
    for annotation in layout.get("annotations", []):
        axes.text(
            annotation["x"],
            annotation["y"],
            html.unescape(annotation["text"]),
            transform=axes.get_yaxis_transform() if annotation.get("xref") == "paper" else axes.transData,
            ha=annotation.get("xanchor", "center"),
            va="center",
            parse_math=False,
        )
    for name in "xy":
        _configure_axis(axes, name, layout.get(f"{name}axis", {}))
    if not layout.get("showlegend"):
        return {}
    return {
        "handles": list(legend_artists.values()),
        "labels": list(legend_artists),
        "title": layout.get("legend", {}).get("title", {}).get("text") or None,
        "alignment": "left",
        "frameon": False,
    }


def _draw_trace(axes: Axes, trace: Figure, previous_trace: Figure | None) -> Any:
    """Draw a Plotly trace, and return its artist."""
    x, y = (np.array(trace[name], float) for name in "xy")
    if trace.get("type") == "heatmap":
        z = np.array(trace["z"], float)
        mesh = axes.pcolormesh(x, y, z, vmin=trace["zmin"], vmax=trace["zmax"], rasterized=True)
        axes.set_aspect("equal")
        return axes.figure.colorbar(mesh, label=html.unescape(trace["colorbar"]["title"]["text"]))
    if "fill" in trace:
        outline = _compute_vertices(trace)
        if trace["fill"] == "tonexty" and previous_trace:
            outline = np.hstack([outline, _compute_vertices(previous_trace)[:, ::-1]])
        return axes.fill(*outline, color=trace["fillcolor"], alpha=trace.get("opacity"), linewidth=0)
    if trace["mode"] == "markers":
        marker = trace["marker"]
        symbol = _MARKERS[marker.get("symbol", "circle")]
        return axes.plot(
            x, y, symbol, color=marker["color"], markersize=0.6 * marker["size"], alpha=marker.get("opacity")
        )[0]
    line = trace["line"]
    return axes.plot(
        *_compute_vertices(trace),
        color=line.get("color"),
        linestyle=_LINE_STYLES[line.get("dash", "solid")],
        linewidth=0.7 * line["width"],
        alpha=trace.get("opacity"),
    )[0]


def _compute_vertices(trace: Figure) -> np.ndarray:
    """Return the x and y rows of the line of `trace`, including the corners of a step line."""
    points = np.array([trace["x"], trace["y"]], float)
    add_corners = _STEP_FUNCTIONS.get(trace.get("line", {}).get("shape"))
    return np.asarray(add_corners(*points)) if add_corners else points


def _configure_axis(axes: Axes, name: str, settings: dict[str, Any]) -> None:
    """Apply Plotly's `settings` to the axis `name`, which is "x" or "y"."""
    axis = getattr(axes, f"{name}axis")
    is_log = settings.get("type") == "log"
    axis.set_label_text(html.unescape(settings.get("title", {}).get("text", "")), parse_math=False)
    if is_log:
        axes.set(**{f"{name}scale": "log"})
        axis.set_major_formatter("{x:g}")  # the default formatter emits mathtext
        axis.set_minor_formatter(matplotlib.ticker.LogFormatter(minor_thresholds=(1.5, 0.4)))
    if "range" in settings:
        axes.set(**{f"{name}lim": 10 ** np.array(settings["range"]) if is_log else settings["range"]})
    if "tickvals" in settings:
        axis.set_ticks(settings["tickvals"], list(map(html.unescape, settings["ticktext"])), parse_math=False)
    if settings.get("zeroline"):
        axes.axvline(0, color=settings["zerolinecolor"], linewidth=0.8)
    if not settings.get("visible", True):
        axis.set_visible(False)
        axes.spines["left"].set_visible(False)
