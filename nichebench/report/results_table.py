"""A results table of tasks and methods, for a paper."""

from dataclasses import dataclass

from ..storage.schema import ResultsPanel
from . import formatting, results_text


@dataclass(frozen=True, repr=False)
class ResultsTable:
    """A table of tasks and methods. Print it, or convert it with `to_latex` or `to_markdown`."""

    panel: ResultsPanel

    def to_latex(self, label: str = "") -> str:
        """Return the table as floats that need booktabs. `label` is the key for LaTeX's references."""
        from . import latex

        return latex.render_results_table(self.panel, label)

    def to_markdown(self) -> str:
        """Return the caption and the table as Markdown."""
        from . import markdown

        return markdown.render_results_table(self.panel) + "\n"

    def __repr__(self) -> str:
        table = results_text.format_results_panel(self.panel)
        rows = [
            [f"{cell} *" if cell.is_bold else str(cell) for cell in row]
            for row in [table.header, *table.rows, *table.footer]
        ]
        return f"{formatting.format_table(rows)}\n\n{table.caption.replace(' is bold', ' is marked *')}"

    def _repr_markdown_(self) -> str:
        return self.to_markdown()
