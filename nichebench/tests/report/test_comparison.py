"""Rankings of logged runs: aggregates, pairs, the headline, and the size of the report."""

import json

import numpy as np
import pandas as pd
import pytest

import nichebench as nb
from nichebench.report import html, plots
from nichebench.storage import results_file
from nichebench.storage.schema import RankPanel


def read_scores(scores_by_name, higher_is_better=True):
    """Return the runs of algorithms, each given as a sequence of tasks that hold a value for each seed."""
    rows = [
        (name, f"task {task}", seed, str(float(value)))
        for name, tasks in scores_by_name.items()
        for task, values in enumerate(tasks)
        for seed, value in enumerate(values)
    ]
    table = pd.DataFrame(rows, columns=["model", "data", "seed", "score"])
    return nb.read_runs(table, value="score", by="model", task="data", seed="seed", higher_is_better=higher_is_better)


def draw_scores(gains, task_count, run_count):
    rng = np.random.default_rng(0)
    return {f"m{index}": rng.normal(gain, size=(task_count, run_count)) for index, gain in enumerate(gains)}


def test_tasks_weigh_alike_whatever_their_run_counts():
    scores = {"good": [[0.95] * 3, [0.25] * 10], "bad": [[0.9] * 10, [0.2] * 3]}
    aggregates = read_scores(scores).compare().aggregates
    for column in ("interquartile mean", "mean", "median"):
        assert aggregates[column].to_dict() == pytest.approx({"good": 0.6, "bad": 0.55})
    assert aggregates["optimality gap"].tolist() == pytest.approx([0.4, 0.45])


@pytest.mark.parametrize("sign", [1, -1])
def test_diverged_run_is_worst_value_and_outweighs_no_other_runs(sign):
    scores = {"all": [np.nan] * 10, "poor": [0.1] * 10, "two": [np.nan] * 2 + [0.9] * 8, "one": [np.nan] + [0.9] * 9}
    comparison = read_scores({name: [sign * np.array(runs)] * 3 for name, runs in scores.items()}, sign > 0).compare()
    assert comparison.aggregates["mean rank"].to_dict() == {"one": 1, "two": 2, "poor": 3, "all": 4}


@pytest.mark.parametrize("normalize", [False, True])
def test_float32_rounding_is_tie(normalize):
    values = np.full((12, 2), 0.9)
    comparison = read_scores({"single": values.astype(np.float32), "double": values}).compare(normalize=normalize)
    assert comparison.aggregates["mean rank"].tolist() == [1.5, 1.5]
    assert comparison.aggregates["interquartile mean"].nunique() == 1
    assert set(comparison.table["rank"]) == {1}
    assert comparison.improvement.iloc[0, 2] == 0.5
    assert comparison.rank_tests.loc[0, ["Wilcoxon p", "note"]].tolist() == [1, "tied on every task"]
    assert comparison.headline.startswith("single and double share the best mean rank, but there is no clear winner.")


def test_optimality_gap_needs_optimum_on_another_scale():
    runs = read_scores({"a": [[90, 92]] * 2, "b": [[80, 82]] * 2})
    assert runs.compare().aggregates["optimality gap"].isna().all()
    assert runs.compare(optimum=100).aggregates["optimality gap"].tolist() == [9, 19]
    losses = read_scores({"a": [[1, 3]] * 2}, higher_is_better=False)
    assert [losses.compare(optimum=optimum).aggregates["optimality gap"].item() for optimum in (None, 2)] == [2, 0.5]


def test_pair_does_not_depend_on_other_algorithms():
    rng = np.random.default_rng(0)
    rival = rng.normal(size=(14, 1))
    pair = {"rival": rival, "winner": rival + rng.uniform(0.01, 0.02, (14, 1))}
    weak = {f"weak {index}": (rival - 5 - index)[: 14 - index] for index in range(3)}
    alone, together = (read_scores(scores).compare() for scores in (pair, pair | weak))
    assert alone.rank_tests["Wilcoxon p"][0] == together.rank_tests["Wilcoxon p"][0] == 2 / 2**14
    assert together.rank_tests.loc[0, ["a", "b", "a is"]].tolist() == ["winner", "rival", "better"]
    assert together.summary.panels["ranks"].groups == []
    query = "task == 'all' and b == 'rival'"
    assert alone.pairs.query(query).p.item() == together.pairs.query(query).p.item()
    assert str(together).startswith("winner wins")


def test_ladder_of_eight_methods_is_decided_with_three_seeds():
    comparison = read_scores(draw_scores(range(8), 26, 3)).compare()
    pairs = comparison.pairs.query("task == 'all'")
    assert len(pairs) == 28
    assert (pairs["a is"] == "better").sum() >= 24
    assert pairs[pairs["a is"] != "better"].note.all()


def test_inconclusive_shows_threshold_and_reason():
    comparison = read_scores(draw_scores([0, 0, 0], 3, 8)).compare()
    for table, column in ((comparison.table, "against the best"), (comparison.pairs, "a is")):
        rows = table[table[column] == "inconclusive"]
        assert len(rows) > 0
        assert rows.note.all()
        assert set(rows.threshold) == {0.025 / 3}
    assert set(comparison.rank_tests.note) == {"a verdict takes at least 7 tasks"}
    assert "no clear winner" in comparison.headline
    assert len(comparison.summary.panels["ranks"].groups) == 1


def test_control_is_in_every_pair_and_shares_alpha_among_fewer():
    runs = read_scores(draw_scores([0, 3, 6, 9], 9, 8))
    comparison = runs.compare(control="M1")
    assert all("m1" in pair for pair in comparison.pairs[["a", "b"]].to_numpy())
    assert set(comparison.pairs.threshold) == {0.025 / 3}
    assert comparison.rank_tests["Holm p"].tolist() == pytest.approx([3 * 2 / 2**9] * 3)
    first_task = comparison.table[:4]
    assert first_task["against the control"].tolist() == ["better", "better", "", "worse"]
    assert first_task["seeds won"][0] == "8 of 8"
    assert comparison.headline.startswith(
        "m3 has the best mean rank. On these tasks, the control m1 is worse than m3 and m2, and better than m0."
    )
    with pytest.raises(ValueError, match=r"control must name an algorithm.*'m9'"):
        runs.compare(control="m9")


def test_control_of_built_in_algorithms_is_validated_before_running():
    setup = {"slow": nb.SGD(1e-9), "fast": nb.SGD(1e-3)}, nb.BBOB(1, samples=100, hidden=(4,)), nb.Budget(steps=5)
    with pytest.raises(ValueError, match="control must be one of 'slow', 'fast'"):
        nb.compare(*setup, control="other")
    table = nb.compare(*setup, control="slow", workers=1, progress=False).table
    assert table["against the control"].tolist() == ["better", ""]


def test_profile_is_drawn_as_steps():
    comparison = read_scores({"a": [[1, 2, 3, 1000]], "b": [[1, 1, 2, 2]]}).compare()
    line = comparison.plot(kind="profiles").data[0]
    assert not (np.diff(line.x) * np.diff(line.y)).any()
    assert (line.x[-2:], line.y[-2:]) == ((1000, 1000), (0.25, 0))


def test_many_algorithms_are_tested_against_best_at_alpha_of_all_pairs():
    comparison = read_scores(draw_scores(np.arange(32) / 10, 20, 1)).compare()
    tests, best = comparison.rank_tests, comparison.aggregates.index[0]
    assert len(tests) == 31
    assert ((tests.a == best) | (tests.b == best)).all()
    assert tests["Holm p"].min() == pytest.approx(496 * tests["Wilcoxon p"].min())
    assert {case.decision.alpha for case in comparison.results.claims} == {0.025 / 496}
    assert len(comparison.plot(kind="ranks").layout.yaxis.ticktext) == 30
    assert len(comparison.summary.panels["profiles"].lines) == 14


@pytest.mark.slow
def test_report_of_100_algorithms_is_small_and_data_frames_are_complete(tmp_path):
    comparison = read_scores(draw_scores(np.arange(100) / 30, 50, 5)).compare()
    assert comparison.curves.algorithm.nunique() == comparison.profiles.algorithm.nunique() == 100
    comparison.save(tmp_path)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 5e6


def test_rank_panel_with_critical_difference_still_renders(tmp_path):
    read_scores(draw_scores([0, 1], 2, 2)).compare().save(tmp_path)
    path = tmp_path / "results.json"
    stored = json.loads(path.read_text())
    [panel] = [panel for panel in stored["exhibits"][0]["panels"] if "mean_ranks" in panel]
    del panel["groups"]
    panel |= {"mean_ranks": {"a": 1.2, "b": 2, "c": 2.9, "d": 3.9}, "critical_difference": 0.95}
    path.write_text(json.dumps(stored))
    results = results_file.load_results(path)
    [loaded_panel] = [panel for panel in results.exhibits[0].panels if isinstance(panel, RankPanel)]
    assert loaded_panel.groups == [["a", "b"], ["b", "c"]]
    assert "critical difference 0.95" in plots.plot_panel(loaded_panel)["layout"]["xaxis"]["title"]["text"]
    assert "Mean ranks" in html.render_results(results)
