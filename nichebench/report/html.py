"""Renders the report: one HTML file that works offline, and is a pure function of the results."""

import base64
import functools
import gzip
import hashlib
import re
from collections import Counter
from importlib import resources
from pathlib import Path

import jinja2

from ..analysis.classification import classify_expectation
from ..analysis.effects import compute_win_probability
from ..core import output_files
from ..core.atomic_files import write_together
from ..storage import results_file
from ..storage.node_ids import split_nodeid
from ..storage.schema import Results
from . import adapters, effects_plot, findings, formatting, gate_formatting, overview, plots
from .results_text import format_results_panel
from .style import Figure


class _FigureStore:
    """A page's figures as lines of JSON, without duplicates."""

    def __init__(self) -> None:
        self._index_by_line: dict[str, int] = {}

    def add_figure(self, figure: Figure) -> int:
        """Return the index of the figure's line. Coordinates get their own lines, since many cases share an arm."""
        traces = [
            trace | {axis: self._add_line(trace[axis]) for axis in "xy" if axis in trace} for trace in figure["data"]
        ]
        return self._add_line(figure | {"data": traces})

    def compress_lines(self) -> str:
        """Return all lines, compressed."""
        return _compress_to_base64("\n".join(self._index_by_line).encode())

    def _add_line(self, value: object) -> int:
        return self._index_by_line.setdefault(results_file.encode_json(value), len(self._index_by_line))


def render_results(results: Results) -> str:
    """Return the report's page."""
    decisions = [case.decision for case in results.claims if case.decision]
    q_values, doubtful_nodeids = adapters.get_false_discoveries(results)
    return render_template(
        "report.html",
        results=results,
        sections=findings.group_by_paper(results),
        expectation_counts=Counter(classify_expectation(case.expect) for case in results.claims if case.decision),
        rules={decision.rule for decision in decisions},
        q_values=q_values,
        doubtful_nodeids=doubtful_nodeids,
        changes=findings.group_changes_by_case(results),
    )


def render_template(template: str, **context: object) -> str:
    """Return a page. It embeds Plotly and its figures compressed, and decompresses them after its text is shown."""
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_load_template),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters.update(anchor=_to_anchor, slug=lambda status: status.replace(" ", "-"))
    environment.globals.update(
        context,
        adapters=adapters,
        effects_plot=effects_plot,
        formatting=formatting,
        gate_formatting=gate_formatting,
        overview=overview,
        plots=plots,
        format_results_panel=format_results_panel,
        figure_store=_FigureStore(),
        status_symbols=findings.STATUS_SYMBOLS,
        classify_expectation=classify_expectation,
        compress_plotly=_compress_plotly,
        compute_win_probability=compute_win_probability,
        to_anchor=_to_anchor,
        to_status=lambda verdict: findings.STATUS_BY_VERDICT.get(verdict, verdict),
    )
    return environment.get_template(template).render()


def write_report(results: Results, output_directory: Path, option: str = "the report's directory") -> Path:
    """Write results.json and index.html, both or neither, and return the path of index.html.

    Raises:
        FileExistsError: If either would replace a file that nichebench did not write. The message names `option`.
    """
    output_files.require_replaceable_report(output_directory, option)
    page_path = output_directory / output_files.PAGE_NAME
    write_together(
        {
            output_directory / output_files.RESULTS_NAME: results_file.serialize_results(results).encode(),
            page_path: render_results(results).encode(),
        }
    )
    return page_path


def _to_anchor(nodeid: str) -> str:
    slug = re.sub(r"[^A-Za-z0-9]+", "-", "-".join(split_nodeid(nodeid)[1:]).strip("-") or nodeid)
    return f"{slug.strip('-')}-{hashlib.sha256(nodeid.encode()).hexdigest()[:6]}"


def _load_template(name: str) -> str:
    """Return the source of a template without its indentation."""
    source = (resources.files(__package__) / "templates" / name).read_text(encoding="utf-8")
    return re.sub(r"(?m)^ +", "", source)


@functools.cache
def _compress_plotly() -> str:
    return _compress_to_base64((resources.files("plotly") / "package_data" / "plotly.min.js").read_bytes())


def _compress_to_base64(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, compresslevel=6, mtime=0)).decode()
