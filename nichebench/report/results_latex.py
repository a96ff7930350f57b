"""Renders a results table as LaTeX that needs only booktabs.

A table that exceeds a page is split into several, since `longtable` fails in a document of two columns.
"""

import math
import re
from collections.abc import Callable, Iterator

from ..storage.schema import ResultsPanel
from .results_text import MARKS, CellText, TableText, format_results_panel

MAX_LINE_COUNT = 40  # of one tabular's body
MAX_WIDTH = 88  # in characters; the text width of the article class holds these in \footnotesize
MAX_LABEL_WIDTH = 24  # a longer name is wrapped
_COLUMN_GAP = 2
_MATH_BY_MARK = {MARKS["win"]: "+", MARKS["tie"]: r"\approx", MARKS["loss"]: "-", MARKS["untestable"]: "?"}
_STYLE = r"\footnotesize\setlength{\tabcolsep}{4pt}"
Escape = Callable[[str], str]


def render_floats(panel: ResultsPanel, escape_text: Escape, label: str = "") -> str:
    """Return a float with the caption and `label`, and a float for each continuation."""
    if not re.fullmatch(r"[A-Za-z0-9:._/-]*", label):
        raise ValueError(f"label must have only ASCII letters, digits and the characters :._/-, not {label!r}")
    table = format_results_panel(panel)
    caption = rf"\caption[{{{escape_text(panel.title)}}}]{{{_render_caption(table, escape_text)}}}"
    if label:
        caption += rf"\label{{{label}}}"
    floats = []
    for index, tabular in enumerate(_render_tabulars(table, escape_text)):
        heading = r"\tablename~\thetable{} (continued)\par" if index else caption
        lines = [r"\begin{table*}[tp]", r"\centering", heading, r"\smallskip" + _STYLE, tabular, r"\end{table*}"]
        floats.append("\n".join(lines))
    return "\n\n".join(floats)


def render_paragraphs(panel: ResultsPanel, escape_text: Escape) -> list[str]:
    """Return the caption and the tabulars as paragraphs, which are also valid inside a float."""
    table = format_results_panel(panel)
    tabulars = [f"{{{_STYLE}\\noindent\n{tabular}\\par}}" for tabular in _render_tabulars(table, escape_text)]
    return [r"\noindent " + _render_caption(table, escape_text), *tabulars]


def _render_caption(table: TableText, escape_text: Escape) -> str:
    caption = escape_text(table.caption.replace(MARKS["loss"], "\N{EN DASH}"))
    return caption.replace(escape_text("±"), r"\ensuremath{\pm}")


def _render_tabulars(table: TableText, escape_text: Escape) -> Iterator[str]:
    def render_rows(rows: list[list[CellText]], indices: list[int]) -> list[str]:
        return [" & ".join(_render_cell(row[index], escape_text) for index in [0, *indices]) + r" \\" for row in rows]

    lines_per_row = max(math.ceil(len(row[0].label) / MAX_LABEL_WIDTH) for row in table.rows)
    row_count = max(1, MAX_LINE_COUNT // max(1, lines_per_row))
    for indices in _split_columns(table):
        for start in range(0, len(table.rows), row_count):
            has_footer = table.footer and start + row_count >= len(table.rows)
            lines = [
                rf"\begin{{tabular}}{{l{'l' * len(indices)}}}",
                r"\toprule",
                *render_rows([table.header], indices),
                r"\midrule",
                *render_rows(table.rows[start : start + row_count], indices),
                *([r"\midrule", *render_rows(table.footer, indices)] if has_footer else []),
                r"\bottomrule",
                r"\end{tabular}",
            ]
            yield "\n".join(lines)


def _split_columns(table: TableText) -> list[list[int]]:
    """Return the indices of the methods' columns, in groups that fit MAX_WIDTH beside the tasks' column."""
    columns = zip(table.header, *table.rows, *table.footer, strict=True)
    widths = [_COLUMN_GAP + max(map(_estimate_width, column)) for column in columns]
    groups: list[list[int]] = []
    for index in range(1, len(widths)):
        if not groups or sum(widths[member] for member in [0, *groups[-1], index]) > MAX_WIDTH:
            groups.append([])
        groups[-1].append(index)
    return groups


def _estimate_width(cell: CellText) -> float:
    if cell.label:
        return 1.15 * min(len(cell.label), MAX_LABEL_WIDTH)  # letters are wider than digits and punctuation
    return len(str(cell)) + 2 * cell.numbers.count("e") + 2 * cell.is_bold


def _render_cell(cell: CellText, escape_text: Escape) -> str:
    if len(cell.label) > MAX_LABEL_WIDTH:
        # Names such as paths and identifiers have no spaces, so a line may also break after their punctuation.
        words = [re.findall(r"[^_/,.=(]{1,16}[_/,.=(]*|[_/,.=(]+", word) for word in cell.label.split()]
        text = " ".join(r"\allowbreak{}".join(map(escape_text, parts)) for parts in words)
        return rf"\parbox[t]{{{MAX_LABEL_WIDTH / 2:g}em}}{{\raggedright\strut {text}\strut}}"
    if not cell.numbers:
        return escape_text(str(cell))
    numbers = re.sub(r"e([+-]\d+)", lambda match: rf"{{\times}}10^{{{int(match[1])}}}", cell.numbers)
    numbers = numbers.replace(" ± ", r" \pm ").replace(" [", r"\;[").replace("div", r"\mathrm{div}")
    text = rf"{{\boldmath${numbers}$}}" if cell.is_bold else f"${numbers}$"
    return text + (rf"\,${_MATH_BY_MARK[cell.mark]}$" if cell.mark else "") + (f" {cell.note}" if cell.note else "")
