"""Renders results as booktabs tables, to \\input into a paper."""

import re
from collections.abc import Iterator, Sequence

from pylatexenc.latexencode import RULE_DICT, UnicodeToLatexConversionRule, UnicodeToLatexEncoder

from ..analysis.false_discovery import has_p_value
from ..storage.schema import Case, Results, ResultsPanel
from . import findings, formatting, results_latex, results_text

PREAMBLE_NOTE = r"% Needs \usepackage{booktabs}."
MAX_ROWS = 30  # in one tabular, which cannot break across pages
HEADER = ("Case", "Verdict", "Shift", "Interval", "p", "Runs")
# In LaTeX's default fonts these characters would become other glyphs, or form ligatures.
_ESCAPES = {"|": r"\textbar{}", '"': r"\texttt{\char34}", "-": "-{}", "`": r"\`{}", "[": "{[}", "*": "{*}"}
_ENCODER = UnicodeToLatexEncoder(
    conversion_rules=[
        UnicodeToLatexConversionRule(RULE_DICT, {ord(char): escape for char, escape in _ESCAPES.items()}, "none"),
        "defaults",
    ],
    unknown_char_warning=False,
)
_NUMBER_PATTERN = re.compile(r"[+-]?[\d,.]+(e[+-]\d+)?")


def render_results(results: Results) -> str:
    """Return the tables of each paper's exhibits, and a table of its cases."""
    blocks = [PREAMBLE_NOTE]
    for section in findings.group_by_paper(results):
        for exhibit in section.exhibits:
            for results_panel in results_text.list_results_panels(exhibit):
                blocks += results_latex.render_paragraphs(results_panel, _escape_text)
            for panel in findings.list_table_panels(exhibit):
                blocks += _render_tabulars(panel.title, panel.header, formatting.format_panel_rows(panel))
        rows = []
        for finding in section.findings:
            if finding.executed_cases and not finding.first_case.nodeid.startswith("compare::"):
                rows += [[finding.first_case.statement], *_format_case_rows(finding.executed_cases)]
        blocks += _render_tabulars(section.paper.name, HEADER, rows, has_headings=True)
    return "\n\n".join(blocks) + "\n"


def _format_case_rows(cases: list[Case]) -> Iterator[list[str]]:
    """Yield each case's row, followed by its note if it has one."""
    for case in cases:
        yield _format_case_row(case)
        if case.decision and (note := formatting.format_note(case)):
            yield [f"({note})"]


def _format_case_row(case: Case) -> list[str]:
    verdict = "no effect" if formatting.has_no_effect(case) else case.verdict
    run_count = str(len(case.arms[0].values)) if case.arms else ""
    if not (decision := case.decision):
        return [case.name, verdict, "", "", "", run_count]
    shift = formatting.format_number(decision.shift, "unbounded", digits=3)
    low = formatting.format_number(decision.interval[0], "-inf", digits=3)
    high = formatting.format_number(decision.interval[1], "inf", digits=3)
    if formatting.is_exact(case):
        return [case.name, verdict, shift, "exact", "", run_count]
    p_value = formatting.format_p(decision.deciding_p, decision.is_p_upper_bound) if has_p_value(decision) else ""
    return [case.name, verdict, shift, f"{low} to {high}", p_value, run_count]


def render_results_table(panel: ResultsPanel, label: str = "") -> str:
    """Return a results table by itself, as floats."""
    return f"{PREAMBLE_NOTE}\n{results_latex.render_floats(panel, _escape_text, label)}\n"


def _render_tabulars(
    title: str, header: Sequence[str], rows: list[list[str]], has_headings: bool = False
) -> Iterator[str]:
    """Yield a tabular for every MAX_ROWS rows. With `has_headings`, a row of one cell spans all columns."""
    column_count = max(map(len, [header, *rows]))
    alignments = "l" + "".join("r" if _is_numeric_column(rows, index) else "l" for index in range(1, column_count))

    def render_row(row: Sequence[str]) -> str:
        if has_headings and len(row) == 1:
            return rf"\multicolumn{{{column_count}}}{{p{{0.95\linewidth}}}}{{\emph{{{_escape_text(row[0])}}}}} \\"
        return " & ".join(map(_render_cell, row)) + r" \\"

    for start in range(0, len(rows), MAX_ROWS):
        lines = [
            f"% {_escape_text(title)}",
            rf"\begin{{tabular}}{{{alignments}}}",
            r"\toprule",
            render_row(header),
            r"\midrule",
            *map(render_row, rows[start : start + MAX_ROWS]),
            r"\bottomrule",
            r"\end{tabular}",
        ]
        yield "\n".join(lines)


def _is_numeric_column(rows: list[list[str]], index: int) -> bool:
    return any(_NUMBER_PATTERN.fullmatch(row[index]) for row in rows if index < len(row))


def _render_cell(text: str) -> str:
    return " ".join(
        _render_number(word) if _NUMBER_PATTERN.fullmatch(word) else _escape_text(word) for word in text.split()
    )


def _render_number(text: str) -> str:
    mantissa, _, exponent = text.replace(",", "{,}").partition("e")
    if exponent:
        return rf"${mantissa} \times 10^{{{int(exponent)}}}$"
    return f"${mantissa}$" if text[0] in "+-" else text


def _escape_text(text: str) -> str:
    printable_text = "".join(char for char in text if char.isprintable() or char.isspace())
    return re.sub(r"-\{\}(?!-)", "-", _ENCODER.unicode_to_latex(" ".join(printable_text.split())))
