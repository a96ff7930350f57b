"""Results tables of tasks and methods, and the options of figures."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from nichebench.report import html, results_text
from nichebench.storage import results_file

from ..latex import compile_latex
from .test_comparison import draw_scores, read_scores

RUNS = np.arange(12) / 100


def get_cells(table):
    text = results_text.format_results_panel(table.panel)
    return [list(map(str, row[1:])) for row in text.rows + text.footer]


def test_cells_match_numpy_and_marks_match_the_comparison():
    scores = draw_scores([0, 2, -2, 0.1], 4, 12)
    comparison = read_scores(scores).compare(control="m0")
    grid = comparison.results_table().panel.grid
    outcomes = comparison.table.set_index(["task", "algorithm"])["against the control"]
    expected_outcomes = {"better": "win", "worse": "loss", "": None}
    for index, (task, cells) in enumerate(grid.rows.items()):
        for name, cell in zip(grid.methods, cells, strict=True):
            values = scores[name][index]
            assert (cell.mean, cell.deviation) == pytest.approx((values.mean(), values.std(ddof=1)))
            assert cell.quartiles == pytest.approx(np.quantile(values, [0.25, 0.5, 0.75]))
            assert cell.outcome == expected_outcomes.get(outcomes[task, name], "tie")
    assert {cell.outcome for cells in grid.rows.values() for cell in cells} == {None, "win", "tie", "loss"}
    assert "for the pairs with m0" in repr(comparison.results_table())
    assert "for all pairs" in repr(comparison.results_table(reference="m1"))


@pytest.mark.parametrize("sign", [1, -1])
def test_diverged_runs_are_shown_and_missing_cell_is_no_tie(sign):
    scores = {"base": [RUNS] * 3, "new": [RUNS + 1, [*RUNS[:-1], np.nan]], "broken": [RUNS * np.nan] * 3}
    comparison = read_scores({name: sign * np.array(runs) for name, runs in scores.items()}, sign > 0).compare()
    rows = get_cells(comparison.results_table("mean", reference="base"))
    assert [rows[1][1], rows[2][1]] == ["div ≈ (1 diverged)", "not run"]
    assert rows[0][2] == "div \N{MINUS SIGN} (12 diverged)"
    assert rows[3] == ["reference", "1/1/0", "0/0/3"]


def test_too_few_runs_are_no_tie():
    table = read_scores({"a": [[1, 2]], "b": [[5, 6]]}).compare(control="a").results_table("mean")
    assert get_cells(table) == [["1.50 ± 0.71", "5.50 ± 0.71 ?"], ["reference", "0/0/0"]]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1000.0011, 1000.0023, 1000.0035], "1000.0023 ± 0.0012"),
        ([1.1e-9, 2.3e-9, 3.5e-9], "2.3e-09 ± 1.2e-09"),
        ([-110, -230, -350], "-230 ± 120"),
        ([0.1, 0.1, 0.1], "0.1 ± 0"),
    ],
)
def test_digits_suit_the_spread(values, expected):
    assert get_cells(read_scores({"a": [values]}).compare().results_table("mean")) == [[expected]]


def test_cell_with_small_spread_keeps_two_digits():
    table = read_scores({"a": [[1, 2, 3]], "b": [[2, 3, 4]], "c": [[0.031, 0.052, 0.073]]}).compare().results_table()
    assert get_cells(table)[0][2].startswith("0.052 [0.04")


def test_caption_names_the_test_of_pass_or_fail_scores():
    assert "tests of rates" in repr(read_scores({"a": [[0, 1] * 5], "b": [[1, 1] * 5]}).compare().results_table())


def test_table_is_stored_and_names_stay_text(tmp_path):
    comparison = read_scores({"<i>a|b</i>": [RUNS], "*c*": [RUNS + 1]}).compare()
    comparison.save(tmp_path)
    results = results_file.load_results(tmp_path / "results.json")
    assert results_text.list_results_panels(results.exhibits[0]) == [comparison.results_table().panel]
    page = html.render_results(results)
    assert "win/tie/loss" in page
    assert "<i>a|b" not in page
    assert r"| &lt;i&gt;a\|b&lt;/i&gt; | \*c\* |" in comparison.results_table().to_markdown()


def test_long_and_wide_table_fits_its_pages(tmp_path):
    names = ["a_very_long_name_of_a_method(lr=0.001,wd=5%)", "B & C", "[d]", "$e$"]
    scores = dict(zip(names, draw_scores([0, 4, -4, 0], 45, 3).values(), strict=True))
    scores["$e$"] *= 1e-8
    scores["[d]"][3, 0] = np.nan
    table = read_scores(scores).compare(control="B & C").results_table(title="50% of #1")
    text = compile_latex(table.to_latex("tab:results"), tmp_path)
    assert all(part in text for part in ("Table 1: 50% of #1.", "Table 1 (continued)", "task 44", "(1 diverged)"))
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert "Overfull" not in log
    assert "Float too large" not in log


def test_plot_draws_into_axes_with_labels_and_scales():
    comparison = read_scores({"$a^$": [RUNS + 1] * 2, "b": [RUNS + 2] * 2}).compare()
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert comparison.plot(kind="profiles", ax=left, x_label="$cost^$", x_scale="log") is left
    comparison.plot(kind="interquartile", ax=right)
    figure.draw_without_rendering()  # raises if a name is parsed as mathematics
    assert (left.get_xlabel(), left.get_xscale()) == ("$cost^$", "log")
    assert "95%" in left.get_legend().get_title().get_text()
    assert "95%" in right.get_legend().get_texts()[0].get_text()
    with pytest.raises(ValueError, match="y_scale does not apply"):
        comparison.plot(kind="ranks", y_scale="log")
