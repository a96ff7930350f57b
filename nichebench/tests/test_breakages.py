"""The claims and the property tests can fail: each breakage is caught by a test that passes without it."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

GA, TESTS = "claims/sun2024/test_3_ga.py::test_", "nichebench/tests/lab/"
TASKS = f"{TESTS}tasks/test_bbob.py::test_"
CAUGHT_BY = {
    "set_niche_counts_to_one": f"{GA}layer_crossover_hurts_niching_more[F3-sharing]",
    "multiply_shared_fitness": f"{TESTS}niching/test_niching.py::test_shared_fitness_matches_equation_5",
    "reverse_peak_order": f"{TESTS}niching/test_niching.py::test_peaks_match_algorithm_1",
    "cross_layers_by_parameter": f"{GA}layer_crossover_hurts[F3-plain-param]",
    "skip_training": "claims/sun2024/test_4_ga_sgd.py::test_ga_sgd_beats_ga[F3]",
    "reuse_training_set_as_test_set": f"{TASKS}held_out_sets_are_disjoint_from_training_sets",
    "consume_budget_twice": f"{TESTS}algorithms/test_algorithms.py::test_traversal_counts_match_thesis",
    "reverse_claim_direction": f"{GA}layer_crossover_hurts[F3-plain-param]",
}


@pytest.mark.parametrize(("breakage", "test"), CAUGHT_BY.items(), ids=CAUGHT_BY)
def test_a_breakage_is_caught(breakage, test, tmp_path, pytestconfig):
    def run(breakage):
        # No cache: a broken library has the same keys.
        options = ["-p", "nichebench.tests.breakages", "--nichebench-no-cache", f"--nichebench-report={tmp_path}"]
        command, environment = [sys.executable, "-m", "pytest", test, *options], os.environ | {"BREAKAGE": breakage}
        return subprocess.run(command, cwd=pytestconfig.rootpath, env=environment, capture_output=True, text=True)

    assert run("change_nothing").returncode == pytest.ExitCode.OK
    broken = run(breakage)
    assert broken.returncode == pytest.ExitCode.TESTS_FAILED
    assert "AssertionError" in broken.stdout or "(expected supported)" in broken.stdout  # not a mere crash
