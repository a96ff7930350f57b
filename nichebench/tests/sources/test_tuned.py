import json
import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pytest

import nichebench as nb
from nichebench.execution.sampler import TUNING_SEED

SUITE = """
import numpy as np
import nichebench as nb

def train(seed, lr=0.5, optimizer="sgd"):
    noise = np.random.default_rng(seed).normal(0, 0.01, 2)
    return {"validation": noise[0] - abs(lr - 0.1), "test": noise[1] - abs(lr - 0.1)}

def test_tuning_helps(claim):
    grid = {"lr": [1.0, 0.1], "optimizer": ["<adam>"]}
    tuned = nb.Tuned(train, grid, select_by="validation", higher_is_better=True)
    a = nb.Arm(tuned, name="ours", version=1, measure="test", higher_is_better=True)
    b = nb.Arm(train, name="theirs", version=1, measure="test")
    claim.higher(nb.Across({"x": a}), nb.Across({"x": b}))
"""


def track(target, grid, **options):
    return nb.Claim().track(nb.Arm(nb.Tuned(target, grid, higher_is_better=True, **options)))


def test_setting_is_chosen_by_one_result_and_judged_by_another():
    def train(seed, width):
        return {"validation": -abs(width - 2), "test": 10 * width + seed}

    tuned = nb.Tuned(train, {"width": np.arange(4)}, select_by="validation", higher_is_better=True)
    sample = nb.Claim(most_runs=3).track(nb.Arm(tuned, measure="test"))
    assert sample.values == [21, 22, 23]
    assert [trial.score for trial in sample.tuning.trials] == [-2, -1, 0, -1]
    assert (sample.tuning.chosen_setting, sample.tuning.run_count) == ("width=2", 12)
    assert not sample.direction.is_declared


@pytest.mark.parametrize("first_seed", [0, 10_000, TUNING_SEED - 3, TUNING_SEED, TUNING_SEED + 2, 2 * TUNING_SEED])
def test_tuning_runs_once_on_seeds_that_no_look_uses(first_seed):
    calls = Counter()

    def train(seed, offset):
        calls[seed, offset] += 1
        return offset + seed % 2

    arm = nb.Arm(nb.Tuned(train, {"offset": [-1, 0]}, higher_is_better=True))
    nb.Claim(seed=first_seed, most_runs=20).higher(arm, lambda seed: (seed + 1) % 2)
    tuning_seeds = {seed for seed, offset in calls if offset == -1}
    assert len(tuning_seeds) == 3
    assert tuning_seeds.isdisjoint(range(first_seed, first_seed + 100_000))
    assert set(calls.values()) == {1}


def test_diverged_setting_is_the_worst_and_grid_order_breaks_ties():
    def train(seed, name):
        return {"infinite": math.inf, "unstable": 9 if seed % 2 else math.nan}.get(name, 1)

    tuning = track(train, {"name": ["infinite", "unstable", "first", "second"]}).tuning
    assert tuning.chosen_setting == "name='first'"
    assert [trial.diverged_count for trial in tuning.trials] == [3, 2, 0, 0]


def test_eight_identical_settings_do_not_beat_a_ninth():
    def is_supported(repetition):
        def train(seed, index=8):
            return np.random.default_rng([repetition, seed, index]).normal()

        arm = nb.Arm(nb.Tuned(train, {"index": range(8)}, higher_is_better=True))
        return nb.Claim().higher(arm, train).verdict == "supported"

    assert sum(map(is_supported, range(100))) <= 7  # the 99.5th percentile of Binomial(100, 0.025)


def test_settings_are_bound_through_with_settings():
    @dataclass
    class Program:
        level: int = 0

        def __call__(self, seed):
            return self.level + seed

        def with_settings(self, **setting):
            return replace(self, **setting)

    assert track(Program(), [{"level": 5}, {}]).values[0] == 6


@pytest.mark.parametrize("target", [nb.GA(), nb.GA, lambda population: nb.GA(population)])
def test_algorithm_is_tuned_by_its_fields_or_a_factory(target):
    task, budget = nb.CEC2013(4), nb.Budget(steps=2)
    sample = nb.Claim(most_runs=2).track(nb.Arm(nb.Tuned(target, {"population": [4, 200]}), task, budget))
    assert sample.tuning.chosen_setting == "population=200"
    assert sample.values == nb.Claim(most_runs=2).track(nb.Arm(nb.GA(200), task, budget)).values


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({}, "at least one"),
        ({"lr": []}, "at least one"),
        ({"lr": "abc"}, "list of values"),
        ([0.1], "list of dicts"),
        ({"lr": [1]}, "higher_is_better"),
    ],
)
def test_invalid_arguments_are_rejected(grid, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nb.Arm(nb.Tuned(lambda seed, lr: seed, grid))


def test_tuning_is_reported_cached_gated_and_verified(pytester):
    pytester.makepyfile(test_suite=SUITE)
    result = pytester.runpytest()
    result.stdout.fnmatch_lines(
        [
            "*tuned: ours on x chose lr=0.1, optimizer='<adam>' from 2 settings in 6 runs",
            "*note: unequal tuning: ours tried 2 settings in 6 runs; theirs was not tuned here",
        ]
    )
    report = pytester.path / ".nichebench/report"
    page = (report / "index.html").read_text(encoding="utf-8")
    assert "unequal tuning" in page
    assert "lr=1.0, optimizer=&#39;&lt;adam&gt;&#39;" in page
    [case] = json.loads((report / "results.json").read_text(encoding="utf-8"))["claims"]
    assert case["arms"][0]["parts"][0]["tuning"]["chosen_index"] == 1
    pytester.runpytest().stdout.fnmatch_lines(["*; 4 runs computed*"])  # one for each setting and each side
    assert pytester.runpytest("--nichebench-save=main").ret == 0
    assert pytester.runpytest("--nichebench-compare=main").ret == 0
    verify_option = f"--nichebench-verify={report}"
    pytester.runpytest(verify_option).stdout.fnmatch_lines(["every checked value matches"])
    pytester.makepyfile(test_suite=SUITE.replace("noise[0] -", "noise[0] - lr -"))
    pytester.runpytest(verify_option).stdout.fnmatch_lines(["*has the tuning score * with lr=1.0*"])
