"""One seed gives the same bits on any number of threads, and at any vector width."""

import hashlib
import os
import platform
import subprocess
import sys
from itertools import product

import numpy as np
import pytest

import nichebench as nb
from nichebench.lab.backends.numba.activations.formulas import ACTIVATIONS
from nichebench.lab.backends.numba.codegen.compiler import HAS_AVX512

TASKS = [nb.BBOB(3), nb.BBOB(13, samples=333, hidden=(17, 70, 3), standardize=False)]
ALGORITHMS = [
    nb.GA(150, niching=nb.Sharing(60)),
    nb.GA(150, crossover="node", niching=nb.DynamicSharing(45, 5, alpha=1.5)),
    nb.GA(40, crossover=None, niching=nb.Clearing(40)),
    nb.GASGD(12, niching=nb.Sharing(50), optimizer=nb.SGD(1e-7)),
    nb.GASGD(12, in_place=False, optimizer=nb.Adam(1e-3, 100), niching=nb.Crowding()),
    nb.ES(5, 60, niching=nb.DynamicSharing(50, 2)),
    nb.SGD(1e-6, None),
    nb.Adam(1e-3, 7),
    nb.OnePlusOneES(),
    nb.SepCMAES(),
    nb.BatchWise(nb.ES(3, 9), evaluations=20),
]
IMAGES, LABELS = np.random.default_rng(0).normal(size=(150, 2, 6, 6)), np.arange(150) % 3
CNN = nb.CNN((2, 6, 6), nb.Conv(7, 3, padding=1), "elu", nb.MaxPool(2), nb.Conv(5, 2), nb.AvgPool(2), nb.Dense(3))
ALL_ACTIVATIONS_MLP = nb.MLP(72, *[9] * len(ACTIVATIONS), 3, activations=list(ACTIVATIONS)[::-1], init="glorot")
IMAGE_TASKS = [
    nb.Classification(IMAGES, LABELS, module=CNN),
    nb.Classification(IMAGES.reshape(150, -1), LABELS, module=ALL_ACTIVATIONS_MLP),
]
WITHOUT_AVX512 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR AVX512F AVX512_SKX",
}
REQUIRES_AVX512 = pytest.mark.skipif(not HAS_AVX512, reason="without AVX-512, both targets would be AVX2")


def compute_fingerprints(thread_count):
    experiments = *product(ALGORITHMS, TASKS), *product(ALGORITHMS[3:6], IMAGE_TASKS)
    runs = [nb.run(algorithm, task, nb.Budget(steps=4), threads=thread_count) for algorithm, task in experiments]
    assert not any(run.diverged for run in runs)
    return [hashlib.sha256(run.curve.tobytes() + run.population.tobytes()).hexdigest()[:12] for run in runs]


def test_thread_count_changes_no_bit():
    assert compute_fingerprints(1) == compute_fingerprints(2) == compute_fingerprints(5)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="compares x86 targets")
@pytest.mark.parametrize(
    "target_environment",
    [
        pytest.param(WITHOUT_AVX512, marks=REQUIRES_AVX512),
        pytest.param({"NUMBA_CPU_NAME": "generic"}, marks=pytest.mark.slow),
    ],
    ids=["AVX2", "no FMA"],
)
def test_vector_width_changes_no_bit(target_environment):
    script = f"from {__name__} import HAS_AVX512, compute_fingerprints; print(HAS_AVX512, *compute_fingerprints(1))"
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | target_environment, text=True)
    assert output.split() == ["False", *compute_fingerprints(1)]
