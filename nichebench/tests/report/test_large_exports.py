"""The work and the size of histories and PDF files are bounded, and each says what it omits."""

import io
import sys
from unittest.mock import Mock

import numpy as np
import pytest
from tqdm import tqdm

from nichebench.report import matplotlib_backend, plots, timeline
from nichebench.storage.history import HistoryEntry
from nichebench.storage.schema import FORMAT_VERSION, Case, Provenance, Results, StoredArm


def build_history(save_count, shift_index=0):
    """Return one arm's history of noise, whose level rises by 3 standard deviations at `shift_index`."""
    values = np.random.default_rng(0).normal(size=(save_count, 20))
    values[shift_index:] += 3
    entries = [
        HistoryEntry("2026-01-01", f"c{index}", "test_a", "loss", row, higher_is_better=False)
        for index, row in enumerate(values.tolist())
    ]
    return {("test_a", "loss"): entries}


def build_results(nodeids):
    cases = [Case(nodeid=nodeid, verdict="tracked", arms=[StoredArm("a", [1.0, 2.0])]) for nodeid in nodeids]
    return Results(FORMAT_VERSION, Provenance(), claims=cases)


def spy_on(monkeypatch, module, name):
    spy = Mock(wraps=getattr(module, name))
    monkeypatch.setattr(module, name, spy)
    return spy


def test_long_history_tests_a_bounded_number_of_saves_and_finds_old_events(monkeypatch):
    history = build_history(1000, shift_index=300)
    entries = history["test_a", "loss"]
    entries[100].accepted = True
    for entry in entries[200:205]:
        entry.values[:3] = [None] * 3
    classify_change = spy_on(monkeypatch, timeline, "classify_change")
    timelines = timeline.build_timelines(history)
    text, page = timeline.render_text(timelines), timeline.render_page("main", timelines)

    assert classify_change.call_count < timeline.MAX_LISTED_SAVES
    rows = timelines["test_a", "loss"].rows
    marks = {row[1]: row[-2:] for row in rows if row[1]}
    assert (marks["c100"][1], marks["c200"][0], marks["c300"][0]) == ("accepted", "worse", "worse")
    assert {"c0", "c999"} <= marks.keys()
    omitted_count = sum(int(row[0][1:].split()[0]) for row in rows if not row[1])
    assert omitted_count + len(marks) == 1000
    assert all(f"{omitted_count} of 1,000 saves" in output and "--all" in output for output in (text, page))
    assert len(page) - len(timeline.render_page("main", {})) < 100_000


def test_long_history_finds_a_paired_step_that_is_small_against_the_spread():
    history = build_history(300, shift_index=150)
    for entry in history["test_a", "loss"]:
        entry.first_seed = 0
        entry.values = [value + 1000 * seed for seed, value in enumerate(entry.values)]
    assert 150 in timeline.build_timelines(history)["test_a", "loss"].listed_indices


@pytest.mark.parametrize(("extra_count", "lists_all"), [(0, False), (1, True)])
def test_history_is_complete_up_to_the_limit_or_on_request(extra_count, lists_all):
    save_count = timeline.MAX_LISTED_SAVES + extra_count
    timelines = timeline.build_timelines(build_history(save_count), lists_all)
    assert [row[1] for row in timelines["test_a", "loss"].rows] == [f"c{index}" for index in range(save_count)]
    assert "--all" not in timeline.render_text(timelines)


@pytest.mark.parametrize(
    ("case_count", "query", "draws_all", "page_count", "omitted_count"),
    [(1000, "", False, 3, 998), (1000, "test_777:", False, 1, 0), (2, "", False, 2, 0), (4, "", True, 4, 0)],
)
def test_pdf_builds_only_the_figures_that_it_draws(
    monkeypatch, case_count, query, draws_all, page_count, omitted_count
):
    monkeypatch.setattr(matplotlib_backend, "MAX_DRAWN_FIGURES", 2)
    plot_runs = spy_on(monkeypatch, plots, "plot_runs")
    results = build_results(f"a.py::test_{index}" for index in range(case_count))
    content, note = matplotlib_backend.render_matching_figures(results, query, "pdf", draws_all)
    assert content.count(b"/Type /Page ") == plot_runs.call_count == page_count
    assert f"{omitted_count} more are omitted" in note if omitted_count else not note


def test_pdf_keeps_figures_with_equal_names():
    content, _ = matplotlib_backend.render_matching_figures(build_results(["a.py::test", "b.py::test"]), "", "pdf")
    assert content.count(b"/Type /Page ") == 2


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_is_shown_only_on_a_terminal(monkeypatch, is_terminal):
    stderr = io.StringIO()
    stderr.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stderr)
    for module in (timeline, matplotlib_backend):
        monkeypatch.setattr(module, "tqdm", lambda *args, **options: tqdm(*args, **options | {"delay": 0}))
    timeline.build_timelines(build_history(2))
    matplotlib_backend.render_matching_figures(build_results(["a.py::test"]), "", "pdf")
    assert [unit in stderr.getvalue() for unit in ("arm/s", "figure/s")] == [is_terminal] * 2


@pytest.mark.parametrize(("shape", "corners"), [("hv", [[2, 5], [4, 3]]), ("vh", [[1, 3], [2, 2]])])
def test_step_lines_and_bands_have_corners(shape, corners):
    line = {"x": [1, 2, 4], "y": [5, 3, 2], "mode": "lines", "line": {"color": "red", "width": 1, "shape": shape}}
    band = line | {"fillcolor": "red", "opacity": 0.2}
    traces = [line, band | {"fill": "tonexty", "y": [6, 4, 3]}, band | {"fill": "toself"}]
    axes = matplotlib_backend._draw_figure({"data": traces, "layout": {"height": 300}}, "").axes[0]
    expected = [[1, 5], corners[0], [2, 3], corners[1], [4, 2]]
    assert axes.lines[0].get_xydata().tolist() == expected
    assert axes.patches[0].get_xy()[:-1].tolist() == [[x, y + 1] for x, y in expected] + expected[::-1]
    assert axes.patches[1].get_xy()[:-1].tolist() == expected
