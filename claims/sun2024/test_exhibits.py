"""The thesis's figures and tables, from our runs. Each test also checks what its exhibit must satisfy.

In the quick profile, an exhibit draws only runs that a claim makes.
"""

import numpy as np
import pytest

import nichebench as nb

from ..figures import find_budget_mismatches, find_non_improving_arms, find_non_monotonic_arms
from .arms import (
    ADAM,
    DIVERGING,
    GA_VARIANTS,
    HARD,
    LEARNABLE,
    NEVERGRAD,
    NICHINGS,
    SELECTED_FUNCTIONS,
    SGD,
    TESTED_FUNCTIONS,
)
from .published import TABLE_1, TABLE_1_COLUMNS, TEST_LOSS
from .scales import medium_scale


def check_equal_traversals(samples):
    assert not find_budget_mismatches(samples, "evaluations")
    assert not find_non_improving_arms([arm for arm in samples if "layer" not in arm.name])


def select_functions(exhibit, quick, paper, setting_name="functions"):
    names = exhibit.setting(setting_name, quick=[f"F{f}" for f in quick], paper=[f"F{f}" for f in paper])
    return [int(name[1:]) for name in names]


def select_optimizers(exhibit):
    names = exhibit.setting("gradient methods", quick=["SGD"], paper=["SGD", "Adam"])
    return [optimizer for optimizer in (SGD, ADAM) if optimizer.label in names]


def test_fig_01(exhibit, thesis):
    exhibit.describe("Sun 2024, Fig. 1", "SGD on the 24 functions, grouped as the thesis groups them")
    learnable = exhibit.curves("Said to be learnable", [thesis.build_initial_sgd(f) for f in LEARNABLE])
    for title, quick, paper in (("Said to stay high", (9, 18), HARD), ("Said to diverge", (2, 12), DIVERGING)):
        exhibit.curves(
            title, [thesis.build_initial_sgd(f) for f in select_functions(exhibit, quick, paper, title.lower())]
        )
    assert not find_non_improving_arms(learnable)


def test_fig_02(exhibit, thesis):
    exhibit.describe("Sun 2024, Fig. 2", "The six functions, and what one network learns of each in 1,000 epochs")
    axis = np.linspace(-5, 5, 51)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    for function in select_functions(exhibit, (13,), SELECTED_FUNCTIONS):
        [run] = exhibit.runs(thesis.build_initial_sgd(function, epochs=1000), 1)
        true, learned = (z.reshape(len(axis), -1) for z in run.task.surfaces(run.best, run.seed, grid))
        exhibit.surface(f"F{function}, true", axis, true, ("x₁", "x₂", "f"))
        exhibit.surface(f"F{function}, learned", axis, learned, ("x₁", "x₂", "f"), scale_like=true)
        assert np.mean((true - learned) ** 2) < np.mean(true**2)


def test_fig_03(exhibit, thesis):
    exhibit.describe("Sun 2024, Fig. 3", "SGD on the 24 functions, with targets scaled to [0, 1]")
    selected = select_functions(exhibit, (3, 6, 22, 23), range(1, 25))
    for first in (1, 9, 17):
        if arms := [thesis.build_initial_sgd(f, scale_targets=True) for f in selected if first <= f < first + 8]:
            assert not find_non_improving_arms(exhibit.curves(f"F{first} to F{first + 7}", arms))


@medium_scale
def test_fig_05(exhibit, thesis):
    exhibit.describe("Sun 2024, Fig. 5", "OnePlusOne, and SGD at too high a rate")
    samples = exhibit.curves(
        "F3", [thesis.build_nevergrad("OnePlusOne", 5000), thesis.build_full_batch_sgd(1e-4, 5000)]
    )
    assert not find_non_improving_arms(samples)
    assert find_non_monotonic_arms(samples) == ["SGD at 0.0001"]


def test_fig_06(exhibit, thesis):
    exhibit.describe("Sun 2024, Fig. 6", "Nevergrad's optimisers (best so far), and SGD at a good rate")
    steps = thesis.reduce_steps(10_000)
    names = exhibit.setting("optimisers", quick=("OnePlusOne", "NGOpt", "RandomSearch"), paper=NEVERGRAD)
    arms = [thesis.build_full_batch_sgd(5e-5, steps), *(thesis.build_nevergrad(name, steps) for name in names)]
    samples = exhibit.curves("F3", arms)
    assert not find_budget_mismatches(samples, "steps")
    assert not find_non_monotonic_arms(samples[1:])
    assert not find_non_improving_arms(samples[:2])


def test_fig_07(exhibit, thesis):
    exhibit.describe("Sun 2024, Fig. 7", "The ES: its sizes, its radius, its number of niches, and beside SGD")
    short, long = thesis.reduce_steps(500), thesis.reduce_steps(3000)
    radii = exhibit.setting("R", quick=(0.1, 1, 5, 100), paper=(0.1, 0.5, 1, 5, 10, 100))
    niche_counts = exhibit.setting("N", quick=(1, 15), paper=(1, 5, 10, 15))
    nichings = exhibit.setting("niching beside SGD", quick=("sharing",), paper=NICHINGS)
    sizes = [thesis.build_es(short, parents=mu, offspring=lam) for mu in (15, 30) for lam in (200, 300, 500)]
    panels = {"(a) μ and λ": sizes} if exhibit.budget == "paper" else {}
    panels |= {
        "(b) R": [thesis.build_es(short, "sharing", radius=radius) for radius in radii],
        "(c) N": [thesis.build_es(short, "dynamic", radius=0.1, niches=niches) for niches in niche_counts],
        "(d) With SGD": [
            thesis.build_full_batch_sgd(1e-4, long),
            thesis.build_es(long),
            *(thesis.build_es(long, n, parents=50) for n in nichings),
        ],
    }
    for title, arms in panels.items():
        samples = exhibit.curves(title, arms)
        assert not find_budget_mismatches(samples, "steps")
        assert not find_non_improving_arms(samples)


@medium_scale
def test_fig_08(exhibit, thesis):
    exhibit.describe("Sun 2024, Fig. 8", "The GAs and full-batch SGD, step for step, on raw inputs")
    arms = [
        *(thesis.build_ga(3, ga, generations=400, raw=True) for ga in GA_VARIANTS),
        thesis.build_sgd_matching_ga_steps(),
    ]
    samples = exhibit.curves("F3", arms)
    assert not find_budget_mismatches(samples, "steps")
    assert not find_non_improving_arms(samples)
    assert not find_non_monotonic_arms(samples[:1])


def test_fig_09(exhibit, thesis):
    exhibit.describe("Sun 2024, Fig. 9", "The GAs by crossover, with SGD and Adam at equal traversals")
    for f in select_functions(exhibit, (3,), SELECTED_FUNCTIONS):
        arms = [thesis.build_ga(f, ga, unit) for unit in ("param", "node", "layer") for ga in GA_VARIANTS]
        arms += [thesis.build_gradient_matching_ga(optimizer, f) for optimizer in select_optimizers(exhibit)]
        check_equal_traversals(exhibit.curves(f"F{f}", arms, by_evaluations=True))


def test_fig_10(exhibit, thesis):
    exhibit.describe("Sun 2024, Fig. 10", "The GAs over 400 generations, with SGD and Adam at equal traversals")
    gas = exhibit.setting("GAs", quick=NICHINGS, paper=GA_VARIANTS)
    arms = [thesis.build_ga(3, ga, generations=400) for ga in gas]
    matched = exhibit.setting("generations that SGD and Adam match", quick=99, paper=399)
    arms += [thesis.build_gradient_matching_ga(optimizer, 3, matched) for optimizer in select_optimizers(exhibit)]
    samples = exhibit.curves("F3", arms, by_evaluations=True)
    assert not find_budget_mismatches(samples if matched == 399 else samples[: len(gas)], "evaluations")
    assert not find_non_improving_arms(samples)


def test_fig_11(exhibit, thesis):
    exhibit.describe("Sun 2024, Fig. 11", "The GAs with each crossover, and with none")
    for f in select_functions(exhibit, (3,), SELECTED_FUNCTIONS):
        arms = [thesis.build_ga(f, ga, unit) for unit in ("param", "node", "layer", None) for ga in GA_VARIANTS]
        samples = exhibit.curves(f"F{f}", arms)
        assert not find_budget_mismatches(samples, "steps")
        assert not find_non_improving_arms(samples[:6])
        assert not find_non_monotonic_arms(samples[:9:3])  # the plain GA, but for its mutations in place


def test_fig_12(exhibit, thesis):
    exhibit.describe("Sun 2024, Fig. 12", "GA_SGD, SGD and Adam at equal traversals")
    for f in select_functions(exhibit, (3,), SELECTED_FUNCTIONS):
        check_equal_traversals(
            exhibit.curves(
                f"F{f}", [thesis.build_ga_sgd(f), thesis.build_sgd(f), thesis.build_adam(f)], by_evaluations=True
            )
        )


def test_fig_13(exhibit, thesis):
    exhibit.describe("Sun 2024, Fig. 13", "GA_SGD on F3, by radius and by number of niches")
    radii = exhibit.setting("R", quick=(1, 5), paper=(1, 5, 10, 20, 50))
    niches = exhibit.setting("N", quick=(20,), paper=(5, 10, 20, 50, 100))
    panels = {
        "(a) R": [thesis.build_ga_sgd(3, "sharing", radius=radius) for radius in radii],
        "(b) N": [thesis.build_ga_sgd(3, "sharing"), *(thesis.build_ga_sgd(3, "dynamic", niches=n) for n in niches)],
    }
    for title, swept in panels.items():
        arms = [thesis.build_ga_sgd(3), thesis.build_sgd(3), *swept]
        check_equal_traversals(exhibit.curves(title, arms, by_evaluations=True))


def test_fig_14(exhibit, thesis):
    exhibit.describe("Sun 2024, Fig. 14", "GA_SGD with and without sharing, and SGD, on the other functions")
    for f in select_functions(exhibit, (13,), (1, 7, 13, 16, 22)):
        arms = [thesis.build_ga_sgd(f), thesis.build_ga_sgd(f, "sharing"), thesis.build_sgd(f)]
        check_equal_traversals(exhibit.curves(f"F{f}", arms, by_evaluations=True))


def test_fig_15(exhibit, thesis):
    exhibit.describe("Sun 2024, Fig. 15", "The loss around a network trained on F3, along filter-normalised directions")
    [run] = exhibit.runs(thesis.build_sgd(3), 1)
    problem, axis, rng = run.task.problem(run.seed), np.linspace(-1, 1, 41), np.random.default_rng(run.seed)
    for plane in ("First", "Second"):
        u, v = (draw_filter_normalized_direction(run.best, problem.units("node"), rng) for _ in range(2))
        losses = np.array([problem.losses(run.best + np.outer(axis, u) + y * v) for y in axis])
        exhibit.surface(f"{plane} random plane", axis, np.log10(losses), ("direction 1", "direction 2", "log₁₀ loss"))
        assert losses[20, 20] == pytest.approx(run.loss)


def draw_filter_normalized_direction(weights, nodes, rng):
    """Return a random direction in which each node's part is as long as that node's weights (Li et al. 2018)."""
    direction = rng.standard_normal(len(weights))
    return direction * np.sqrt(np.bincount(nodes, weights**2) / np.bincount(nodes, direction**2))[nodes]


@medium_scale
def test_table_1(exhibit, thesis):
    exhibit.describe(
        "Sun 2024, Table 1",
        "The peaks (R = 5) of three pooled runs. The deviations are over peaks, so no test uses them",
    )
    rows = []
    for ga in GA_VARIANTS:
        arm = thesis.build_ga(3, ga, generations=400, raw=True)
        runs = exhibit.runs(arm, 3)
        losses = np.concatenate([run.losses for run in runs])
        peaks = losses[nb.peaks(np.concatenate([run.population for run in runs]), losses, radius=5)]
        ours = peaks.mean(), peaks.min(), peaks.std(ddof=1), *np.quantile(peaks, [0.25, 0.5, 0.75]), len(peaks)
        rows += [[arm.name, "published", *TABLE_1[ga]], ["", "ours", *ours]]
        assert peaks[0] == min(run.loss for run in runs)
    exhibit.table("F3, raw inputs", ["algorithm", "", *TABLE_1_COLUMNS], rows)


def test_tables_3_to_5(exhibit, thesis):
    exhibit.describe(
        "Sun 2024, Tables 3 to 5",
        "Mean test loss of one pool of five runs. The published method 2 used the last test set alone",
    )
    for function in select_functions(exhibit, (3, 13), TESTED_FUNCTIONS):
        rows = []
        for row, (published_1, published_2) in TEST_LOSS[function].items():
            [pooled] = exhibit.sample([thesis.build_table_row(function, row, 1)], 1)
            [best] = exhibit.sample([thesis.build_table_row(function, row, 2)], 5)
            rows.append([pooled.name, published_1, pooled.values[0], published_2, np.mean(best.values)])
            assert pooled.values[0] <= np.mean(best.values)  # method 1 could have picked those five
        header = ["algorithm", "method 1, published", "method 1, ours", "method 2, published", "method 2, ours"]
        exhibit.table(f"Table {3 + TESTED_FUNCTIONS.index(function)}: F{function}", header, rows)
