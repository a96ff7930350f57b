import math
import subprocess
import sys

import pytest

import nichebench as nb

CURVE = [0.0, 0.5, 1.0, 0.5]
DIVERGED_CURVE = [0.0, 1.0, math.nan]


def measure_curve(curve, **options):
    return nb.Claim(most_runs=1).track(nb.Arm(lambda seed: {"accuracy": curve, "seed": seed}, **options)).values[0]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"measure": lambda results: max(results["accuracy"])}, 1),
        ({"measure": lambda results: results["accuracy"][3]}, 0.5),
        ({"measure": lambda results: sum(results["accuracy"]), "at": -2}, 1.5),
        ({"measure": "accuracy", "at": -1}, 0.5),
        ({"measure": "accuracy", "at": -2}, 1),
        ({"measure": nb.AreaUnderCurve()}, 1.75 / 3),
        ({"measure": nb.TimeToThreshold("accuracy", above=1)}, 2),
        ({"measure": nb.TimeToThreshold(below=0)}, 0),
        ({"measure": nb.TimeToThreshold(above=2)}, None),
    ],
)
def test_measure_gives_its_value_and_none_for_a_diverged_run(options, expected):
    assert measure_curve(CURVE, **options) == pytest.approx(expected)
    assert measure_curve(DIVERGED_CURVE, **options) is None
    assert nb.Claim(most_runs=1).track(nb.Arm(lambda seed: math.nan, **options)).values == [None]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "accuracy", "at": -5}, "no at=-5"),
        ({"measure": lambda results: results["loss"]}, "the results are .*accuracy.*not 'loss'"),
        ({"measure": lambda results: results["accuracy"]}, "measure must return one number"),
        ({"measure": nb.AreaUnderCurve("seed")}, "one of the curves"),
    ],
)
def test_invalid_measure_names_the_cause(options, message):
    with pytest.raises(nb.ArmError, match=message):
        measure_curve(CURVE, **options)


def test_threshold_that_is_never_reached_is_the_worst():
    measure = nb.TimeToThreshold(above=1)
    slow = nb.Arm(lambda seed: {"accuracy": [0] * seed + [1]}, measure=measure)
    never = nb.Arm(lambda seed: {"accuracy": [1 / (seed + 1)]}, measure=measure)
    assert nb.Claim().higher(never, slow).verdict == "supported"


def test_arms_that_differ_in_their_measure_share_runs():
    seeds = []

    def train(seed):
        seeds.append(seed)
        return {"loss": [seed + 100, seed]}

    first, last = nb.Arm(train, measure=lambda results: results["loss"][0]), nb.Arm(train, measure="loss")
    assert nb.Claim().higher(first, last).verdict == "supported"
    assert seeds == list(range(1, len(seeds) + 1))


def test_algorithm_takes_negative_steps_and_curve_measures():
    parts = nb.GA(10), nb.CEC2013(4), nb.Budget(steps=4)
    curve = nb.run(*parts, seed=1).curve
    claim = nb.Claim(most_runs=1)
    assert claim.track(nb.Arm(*parts, measure=lambda run: len(run.curve), at=-2)).values == [4]
    area = claim.track(nb.Arm(*parts, measure=nb.AreaUnderCurve()))
    assert area.values == pytest.approx([(curve.sum() - curve[0] / 2 - curve[-1] / 2) / 4])
    assert area.direction is nb.Arm(*parts).direction


def test_compare_passes_each_task_to_functions_arms_and_grids():
    def score(seed, task, bonus=0):
        return task + seed + bonus

    methods = {"plain": score, "arm": nb.Arm(score, measure=lambda results: -results["value"])}
    methods["tuned"] = nb.Tuned(score, {"bonus": [1, 5]})
    comparison = nb.compare(methods, {"a": 10, "b": 20}, higher_is_better=True, runs=3, workers=1, progress=False)
    means = comparison.frame.groupby(["algorithm", "task"]).value.mean()
    assert means.tolist() == [-12, -22, 12, 22, 17, 27]
    assert "unequal tuning" in str(comparison)


def test_compare_does_not_import_the_lab_for_functions():
    script = (
        "import sys, nichebench as nb\n"
        "methods = {'low': lambda seed: seed, 'high': lambda seed: seed + 100}\n"
        "print(nb.compare(methods, higher_is_better=True, workers=1, progress=False))\n"
        "assert 'nichebench.lab' not in sys.modules\n"
    )
    assert "high" in subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
