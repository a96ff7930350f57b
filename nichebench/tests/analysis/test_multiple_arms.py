"""Trends, `highest` and `lowest`, and differences of arms."""

from collections import Counter

import numpy as np
import pytest

import nichebench as nb
from nichebench.core.sample import Sample
from nichebench.report import latex, long_table, markdown, plots
from nichebench.report.matplotlib_backend import _draw_figure
from nichebench.storage.results_file import load_results

NOISE = np.random.default_rng(0).normal(size=(8, 101))


def create_arm(mean, stream, **options):
    return nb.Arm(lambda seed: mean + NOISE[stream, seed], name=f"arm {stream}", **options)


def create_levels(*means):
    return {2**index: create_arm(mean, index) for index, mean in enumerate(means)}


@pytest.mark.parametrize(
    ("means", "increasing", "decreasing"),
    [
        ((0, 5, 10), "supported", "contradicted"),
        ((10, 5, 0), "contradicted", "supported"),
        ((0, 20, 10), "contradicted", "contradicted"),
        ((0, 10, 10), "inconclusive", "contradicted"),
    ],
)
def test_a_trend_needs_every_step(means, increasing, decreasing):
    levels = dict(reversed(create_levels(*means).items()))
    assert nb.Claim().increasing(levels).verdict == increasing
    assert nb.Claim().decreasing(levels).verdict == decreasing


def test_a_plateau_that_is_shown_to_be_negligible_contradicts_a_trend():
    decision = nb.Claim().increasing(create_levels(0, 10, 10), abs_negligible=3)
    assert (decision.verdict, decision.cause, decision.deciding_index) == ("contradicted", "no effect", 1)


def test_two_levels_are_a_plain_comparison():
    levels = create_levels(0, 1.5)
    assert nb.Claim().increasing(levels).pairs[0].decision == nb.Claim().higher(levels[2], levels[1])


def test_highest_needs_every_rival_and_computes_each_run_once():
    run_counts = Counter()

    def best(seed):
        run_counts[seed] += 1
        return 10 + NOISE[7, seed]

    rivals = list(create_levels(0, 3, 5).values())
    decision = nb.Claim().highest(best, among=[*rivals, best])
    assert (decision.verdict, len(decision.pairs), set(run_counts.values())) == ("supported", 3, {1})
    assert nb.Claim().highest(best, among=[*rivals, create_arm(15, 4)]).verdict == "contradicted"
    assert nb.Claim().lowest(rivals[0], among=[*rivals[1:], best]).verdict == "supported"


def test_only_a_contradiction_is_corrected_for_the_number_of_pairs():
    low, middle, high = ([start + 0.1, start + 0.2, start + 0.3, start + 0.4] for start in range(3))  # p = 1/70
    assert nb.Claim().highest(high, among=[low, middle]).verdict == "supported"
    assert nb.Claim().highest(middle, among=[high]).verdict == "contradicted"
    decision = nb.Claim().highest(middle, among=[low, high])
    assert (decision.verdict, decision.cause) == ("inconclusive", "multiplicity")


def test_an_interaction_is_not_a_main_effect():
    a, b, c, d = create_levels(30, 20, 2, 0).values()
    assert nb.Claim().higher(a - b, c - d).verdict == "supported"
    assert nb.Claim().higher((a - b) - (c - d), 0).verdict == "supported"
    assert nb.Claim().higher(a - c, create_arm(50, 5) - d).verdict == "contradicted"


def test_trends_and_differences_take_sides_over_tasks():
    a, b, c = (
        nb.Across({"x": create_arm(mean, index), "y": create_arm(2 * mean, index + 3)})
        for index, mean in enumerate((0, 5, 20))
    )
    assert nb.Claim().increasing({"small": a, "medium": b, "large": c}).verdict == "supported"
    assert nb.Claim().higher(c - b, b - a).verdict == "supported"


def test_a_difference_of_rates_allows_for_an_unseen_loss():
    failures = Sample("b", [0.0] * 40)
    assert nb.Claim().higher(Sample("a", [1.0] + [0.0] * 39) - failures, 0).verdict == "inconclusive"
    decision = nb.Claim().higher(Sample("a", [1.0, 0.0] * 20) - failures, 0.1)
    assert (decision.verdict, decision.statistic, decision.shift) == ("supported", "mean", pytest.approx(0.4))


@pytest.mark.parametrize("higher_is_better", [True, False, None])
@pytest.mark.parametrize("method", ["higher", "lower"])
def test_diverged_runs_never_decide_a_difference(method, higher_is_better):
    finite, diverged = Sample("a", NOISE[0, :20].tolist()), Sample("b", [None] * 18 + [0.5, 0.6])
    decision = getattr(nb.Claim(), method)(finite - diverged, 0, higher_is_better=higher_is_better)
    assert (decision.verdict, decision.cause) == ("inconclusive", "undefined")


def test_a_clear_difference_survives_one_diverged_run():
    assert nb.Claim().higher(Sample("a", [None, *(NOISE[0, :19] + 9)]) - NOISE[1, :20], 0).verdict == "supported"


def test_equal_differences_are_tied_despite_rounding():
    a, b, c, d = (Sample("a", (NOISE[0, :20].round(2) + shift).tolist()) for shift in (90.01, 90, 80.01, 80))
    assert nb.Claim().higher(a - b, c - d, paired=True).wins == (0, 20, 0)


@pytest.mark.parametrize(
    ("decide", "message"),
    [
        (lambda claim, arm: claim.increasing([arm, arm]), "must be a dict"),
        (lambda claim, arm: claim.increasing({1: arm}), "at least two levels"),
        (lambda claim, arm: claim.highest(arm, among=arm), "among must be a list"),
        (lambda claim, arm: claim.highest(arm, among=[arm]), "other than a"),
        (lambda claim, arm: claim.higher(arm - 1, 0), "second operand of a must be"),
        (lambda claim, arm: claim.higher(arm - [1, 2], 0), "seed by seed"),
        (lambda claim, arm: claim.higher(Sample("a", [1]) - [1, 2], 0), "same number of values"),
        (lambda claim, arm: claim.higher(nb.Across({"x": arm}) - arm, 0), "same tasks"),
    ],
)
def test_invalid_sides_are_rejected(decide, message):
    with pytest.raises((TypeError, ValueError), match=message):
        decide(nb.Claim(), create_arm(0, 0))


MODULE = """
import os
OFFSET = float(os.environ.get("OFFSET", 0))
pytestmark = pytest.mark.claim(negligible=0.01)

def create_arm(mean):
    def run(seed):
        return OFFSET + mean + np.random.default_rng([seed, mean]).normal()
    return nb.Arm(run, name=f"mean {mean}", higher_is_better=True)

def test_trend(claim):
    claim.increasing({8: create_arm(10), 16: create_arm(20), 64: create_arm(%d)})

def test_highest(claim):
    a, b, c = (nb.Across({"x": create_arm(mean), "y": create_arm(mean + 1)}, str(mean)) for mean in (30, 20, 10))
    claim.highest(a, among=[b, c])

def test_interaction(claim):
    claim.higher(create_arm(40) - create_arm(20), create_arm(11) - create_arm(10))
"""


def test_every_report_names_the_deciding_pair(project):
    project.write_module(MODULE % 15)
    result = project.run_pytest()
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["*Every step must hold, and mean 15 at 64 against mean 20 at 16 is contradicted*"])
    results = load_results(project.page_path.with_name("results.json"))
    summary = "increasing in 1 of 2 steps; contradicted by mean 15 at 64 against mean 20 at 16"
    for text in (project.page_path.read_text(), markdown.render_results(results), latex.render_results(results)):
        assert summary in text
    assert {"mean 40", "mean 15 at 64"} <= {row[0] for row in long_table.iterate_rows(results)}
    figures = {kind: figure for case in results.claims for kind, figure in plots.plot_case(case).items()}
    assert figures.keys() == {"trend", "interaction", "runs", "tasks", "effect"}
    [axes] = _draw_figure(figures["trend"], "").axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["8", "16", "64"]


def test_the_gate_and_the_replay_check_the_operands(project, monkeypatch):
    project.write_module(MODULE % 30)
    project.run_pytest("--nichebench-save=main").assert_outcomes(passed=3)
    stored_path = project.path / "stored.json"
    stored_path.write_text(project.page_path.with_name("results.json").read_text())
    project.run_pytest(f"--nichebench-verify={stored_path}").assert_outcomes(passed=3)
    monkeypatch.setenv("OFFSET", "-5")  # which leaves every difference as it was
    project.run_pytest("--nichebench-compare=main", "-k", "interaction")
    worse_arms = {change["arm"] for change in project.results["gate"]["changes"] if change["status"] == "worse"}
    assert worse_arms == {"mean 40", "mean 20", "mean 11", "mean 10"}
    project.run_pytest(f"--nichebench-verify={stored_path}").assert_outcomes(failed=3)


def test_a_pilot_forecasts_the_conjunction(project):
    project.write_module(MODULE % 10)
    project.run_pytest("--nichebench-pilot").assert_outcomes(passed=2, xfailed=1)
    expected = {"test_trend": ["contradicted"], "test_highest": ["supported"], "test_interaction": ["supported"]}
    assert {name: case["expect"] for name, case in project.cases.items()} == expected


def test_first_runs_in_one_mode_do_not_contradict_flat_trend():
    def score_bimodal(seed):
        return (12 if (seed - 1) % 10 < 5 else 8) + seed / 1000

    def score_narrow(seed):
        return 10 + (-1) ** seed * seed / 100

    assert nb.Claim().increasing({1: score_bimodal, 2: score_narrow, 3: score_bimodal}).verdict == "inconclusive"
