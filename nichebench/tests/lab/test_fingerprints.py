"""A short run of each built-in algorithm gives what it gave when the results in reports/paper were stored.

After a deliberate change, compute those results again, then run this file as a script to rewrite the fingerprints.
"""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

import nichebench as nb

FINGERPRINT_FILE = Path(__file__).parents[1] / "data/fingerprints.json"
BBOB, CEC = nb.BBOB(3, samples=1024), nb.CEC2013(4)
STEPS, EVALUATIONS = nb.Budget(steps=6), nb.Budget(traversals=2000)
NICHINGS = [nb.Sharing(40), nb.DynamicSharing(40, 3), nb.Clearing(30), nb.Crowding()]
NETWORK_ALGORITHMS = [
    *(nb.GA(60, crossover=unit) for unit in ("param", "node", "layer", None)),
    *(nb.GA(60, niching=niching) for niching in NICHINGS),
    nb.GA(300, niching=nb.Sharing(5)),
    nb.GA(300, crossover="layer", niching=nb.DynamicSharing(5, 50)),
    nb.GA(9, crossover=nb.GradientSBX(), selection=nb.Tournament(), mutation=nb.Gaussian()),
    *(nb.GASGD(12, niching=nb.Sharing(5), in_place=in_place) for in_place in (True, False)),
    nb.ES(3, 20, niching=nb.DynamicSharing(50, 2)),
    nb.ES(3, 20, plus=False),
    nb.SGD(),
    nb.SGD(batch_size=None),
    nb.Adam(1e-2),
    nb.OnePlusOneES(),
    nb.SepCMAES(),
    nb.AssistedBackprop(5),
    nb.GeneticallyTrained(5),
    nb.CrowdingDE(10),
    nb.Nevergrad("OnePlusOne"),
    nb.BatchWise(nb.OnePlusOneES(), evaluations=10),
]
FUNCTION_ALGORITHMS = [nb.GA(niching=nb.Sharing()), nb.CrowdingDE(), nb.NEA2(), nb.HillValley()]
EXPERIMENTS = {
    f"{index} {algorithm.label} on {task.label}": (algorithm, task, budget)
    for algorithms, task, budget in [(NETWORK_ALGORITHMS, BBOB, STEPS), (FUNCTION_ALGORITHMS, CEC, EVALUATIONS)]
    for index, algorithm in enumerate(algorithms)
}


def compute_fingerprint(algorithm, task, budget):
    """Return a hash of the run's bits, or sums of its values where the same bits are not promised."""
    run = nb.run(algorithm, task, budget, seed=7)
    assert not run.diverged
    if algorithm.is_bit_exact and task.is_bit_exact:
        return hashlib.sha256(run.curve.tobytes() + run.population.tobytes()).hexdigest()[:16]
    return [float(run.curve[np.isfinite(run.curve)].sum()), float(np.abs(run.population).sum(dtype=float))]


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_a_run_has_its_pinned_fingerprint(name):
    expected = json.loads(FINGERPRINT_FILE.read_text(encoding="utf-8"))[name]
    assert compute_fingerprint(*EXPERIMENTS[name]) == (
        expected if isinstance(expected, str) else pytest.approx(expected)
    )


def test_every_built_in_algorithm_has_a_fingerprint():
    classes = {value for name in nb.__all__ if isinstance(value := getattr(nb, name), type)}
    built_in = {each for each in classes if issubclass(each, nb.Algorithm)} - {nb.Algorithm, nb.AskTell}
    assert built_in == {type(algorithm) for algorithm, _, _ in EXPERIMENTS.values()}


if __name__ == "__main__":
    fingerprints = {name: compute_fingerprint(*experiment) for name, experiment in EXPERIMENTS.items()}
    FINGERPRINT_FILE.write_text(json.dumps(fingerprints, indent=1) + "\n", encoding="utf-8")
