"""`nb.Claim` decides claims without pytest, by the fixture's path."""

import subprocess
import sys

import numpy as np
import pytest

import nichebench as nb


def build_arm(mean):
    return lambda seed: mean + np.random.default_rng([seed, mean]).normal()


def test_every_method_returns_its_verdict_without_raising():
    claim, low, high = nb.Claim(), build_arm(100), build_arm(110)
    decisions = [
        claim.lower(low, high),
        claim.higher(low, high),
        claim.not_lower(high, low, margin=0.01),
        claim.equivalent(low, high, margin=0.01),
        claim.reproduces(low, mean=100, abs_margin=3),
    ]
    assert [decision.verdict for decision in decisions] == ["supported", "contradicted"] * 2 + ["supported"]
    assert claim.track(low).values == list(map(low, range(1, 11)))


def test_constructor_arguments_apply(tmp_path):
    claim, arm = nb.Claim(seed=50, most_runs=3, budget="paper", cache=tmp_path), nb.Arm(abs, name="f", version=1)
    assert claim.track(arm).values == [50, 51, 52]
    assert len(list(tmp_path.rglob("*.npz"))) == 3
    assert claim.setting("epochs", quick=1, paper=9) == 9
    assert nb.Claim(alpha=1e-4).lower([1, 2, 3, 4], [5, 6, 7, 8]).verdict == "inconclusive"


@pytest.mark.parametrize("argument", [{"seed": -1}, {"most_runs": 0}, {"alpha": 0.5}, {"budget": "full"}])
def test_invalid_arguments_are_named(argument):
    with pytest.raises(ValueError, match=next(iter(argument))):
        nb.Claim(**argument)


def test_a_script_does_not_import_pytest():
    code = "import sys, nichebench as nb; print(nb.Claim().lower(abs, lambda seed: 99 + seed).verdict, *sys.modules)"
    verdict, *modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert verdict == "supported"
    assert not {"pytest", "_pytest", "numba"} & set(modules)


def test_the_fixture_gives_the_same_decision_within_seven_frames(project):
    project.write_module("""
    import inspect
    def test_it(claim):
        depths, base_depth = set(), len(inspect.stack(0))
        def noisy(seed):
            depths.add(len(inspect.stack(0)) - 1 - base_depth)
            return np.random.default_rng(seed).normal()
        assert claim.lower(noisy, 1.5) == nb.Claim().lower(noisy, 1.5)
        assert max(depths) <= 7
    """)
    project.run_pytest().assert_outcomes(passed=1)


class Simulation:
    def __init__(self, output):
        self.output = output

    def run(self, seed):
        return self.output(seed)


@pytest.mark.parametrize("output", [abs, lambda seed: {"loss": [9, seed]}, lambda seed: nb.RunRecord({"loss": seed})])
def test_an_arm_accepts_any_experiment(output):
    assert isinstance(Simulation(output), nb.Experiment)
    for side in (Simulation(output), nb.Arm(Simulation(output))):
        sample = nb.Claim(most_runs=3).track(side)
        assert (sample.name, sample.values) == ("Simulation", [1, 2, 3])


def test_a_failing_arm_raises_an_exported_runtime_error():
    with pytest.raises(nb.ArmError, match="seed 3: ZeroDivisionError") as raised:
        nb.Claim().lower(lambda seed: 1 / (3 - seed), 5)
    assert isinstance(raised.value, RuntimeError)
    assert issubclass(nb.ResultsError, ValueError)
