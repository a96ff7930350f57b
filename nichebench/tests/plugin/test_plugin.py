"""Verdicts, markers, options, caching and xdist, through a pytest run."""

import subprocess
import sys
import xml.etree.ElementTree as ET

import pytest

NOISY_ARM_SOURCE = """
def build_noisy_arm(mean):
    return lambda seed: mean + np.random.default_rng([seed, int(mean * 100)]).normal()
"""
SHARED_ARMS_SOURCE = """
TASK, BUDGET = nb.BBOB(1, samples=100, hidden=(4,)), nb.Budget(steps=20)

@pytest.mark.parametrize("lr", [1e-3, 1.1e-3, 1.2e-3, 1.3e-3])
def test_faster(claim, lr):
    claim.lower(nb.Arm(nb.SGD(lr), TASK, BUDGET), nb.Arm(nb.SGD(1e-9), TASK, BUDGET))

def test_niching(claim):
    claim.lower(nb.Arm(nb.GASGD(6, niching=nb.Sharing()), TASK, BUDGET), nb.Arm(nb.SGD(1e-9), TASK, BUDGET))
"""


def test_only_supported_passes_and_failures_show_values(project):
    project.write_module(
        """
        def test_supported(claim): claim.lower([1, 2, 3, 4], [5, 6, 7, 8])
        def test_contradicted(claim): claim.higher([1, 2, 3, 4], [5, 6, 7, 8])
        def test_inconclusive(claim): claim.lower([1, 2, float("nan"), 3, 4], [5, 6, 7, 8, 9])
        def test_too_few(claim): claim.lower([1, 2, 3], [4, 5, 6])
        """
    )
    result = project.run_pytest()
    result.assert_outcomes(passed=1, failed=3)
    result.stdout.fnmatch_lines(
        ["*a: 1, 2, 3, 4 (4 values)", "*shift -4 (-61.5%), p = 0.014*", "*a: 1, 2, diverged, 3, 4*"]
    )
    result.stdout.fnmatch_lines(["*would settle*", "*can never reach*at least 4 runs a side*"])
    result.stdout.fnmatch_lines(["supported*supported  shift -4*p = 0.014*", f"report: {project.page_path}"])
    assert project.values["test_inconclusive"] == [[1, 2, None, 3, 4], [5, 6, 7, 8, 9]]
    assert project.results["format"] == 1
    assert list(project.cases) == sorted(project.cases)


def test_sampling_continues_until_verdict_is_decided(project):
    project.write_module(
        NOISY_ARM_SOURCE
        + """
def test_clear(claim): claim.lower(build_noisy_arm(0), build_noisy_arm(50))
def test_number(claim): claim.lower(build_noisy_arm(0), 50)
def test_never(claim): claim.lower(*EQUAL)
@pytest.mark.claim(expect="inconclusive", reason="equal")
def test_expected(claim): claim.lower(*EQUAL)
@pytest.mark.claim(most_runs={"quick": 6})
def test_capped(claim): claim.lower(*EQUAL)
EQUAL = (lambda seed: seed % 2), (lambda seed: 1 - seed % 2)
"""
    )

    def get_run_and_look_counts(*arguments):
        project.run_pytest(*arguments)
        return {
            name[5:]: (len(case["arms"][0]["values"]), case["decision"]["looks"])
            for name, case in project.cases.items()
        }

    assert get_run_and_look_counts() == {
        "clear": (5, 5),
        "number": (8, 4),
        "never": (11, 5),
        "expected": (11, 5),
        "capped": (6, 2),
    }
    assert get_run_and_look_counts("--nichebench-budget=paper")["expected"] == (80, 9)
    assert get_run_and_look_counts("--nichebench-runs=5,10,20") == {
        "clear": (5, 3),
        "number": (10, 2),
        "never": (20, 3),
        "expected": (20, 3),
        "capped": (6, 2),
    }
    assert get_run_and_look_counts("--nichebench-runs=7", "--nichebench-level=0.0125")["clear"] == (7, 1)
    assert project.cases["test_clear"]["decision"]["alpha"] == 0.0125


def test_seeds_increase_from_first_seed(project):
    project.write_module("def test_it(claim): claim.track(lambda seed: seed)")
    project.run_pytest("--nichebench-seed=500").assert_outcomes(passed=1)
    assert project.values["test_it"] == [list(range(500, 510))]
    assert project.cases["test_it"]["command"] == "pytest test_it.py::test_it --nichebench-seed=500"


def test_project_switch_is_recorded_in_command_and_provenance(project):
    project.write_module("def test_it(claim): claim.track(lambda seed: seed)")
    project.write_module(
        'def pytest_addoption(parser): parser.addoption("--nichebench-all-data", action="store_true")', "conftest"
    )
    project.run_pytest("--nichebench-all-data", "--nichebench-no-cache").assert_outcomes(passed=1)
    assert project.cases["test_it"]["command"] == "pytest test_it.py::test_it --nichebench-all-data"
    assert project.results["provenance"]["options"]["all-data"] == "on"


def test_marker_expectations_determine_outcomes(project):
    project.write_module(
        """
        LOW, HIGH = [1, 2, 3, 4], [5, 6, 7, 8]
        expect_contradicted = pytest.mark.claim("It is lower", expect="contradicted", reason="it is higher")
        @expect_contradicted
        def test_as_expected(claim): claim.lower(HIGH, LOW)
        @expect_contradicted
        def test_unexpected(claim): claim.lower(LOW, HIGH)
        @expect_contradicted
        def test_raises_after(claim): claim.lower(HIGH, LOW); 1 / 0
        @pytest.mark.claim(expect={"paper": "contradicted"}, reason="r")
        def test_other_budget(claim): claim.lower(HIGH, LOW)
        @pytest.mark.claim(expect=("supported", "inconclusive"), reason="r")
        def test_several_expected(claim): claim.lower(LOW, HIGH)
        @pytest.mark.claim(expect="contradicted")
        def test_no_reason(claim): claim.lower(HIGH, LOW)
        @pytest.mark.claim(cases="b*", expect="contradicted", reason="r")
        @pytest.mark.claim("By case", expect="supported")
        @pytest.mark.parametrize("a", [LOW, [9] * 4], ids=["a", "b"])
        def test_by_case(claim, a): claim.lower(a, HIGH)
        """
    )
    result = project.run_pytest("--junitxml=junit.xml")
    result.assert_outcomes(passed=2, xfailed=2, failed=3, errors=1)
    assert {name for name, case in project.cases.items() if case["verdict"] == "error"} == {
        "test_raises_after",
        "test_no_reason",
    }
    assert project.cases["test_as_expected"]["statement"] == "It is lower"
    junit = ET.parse(project.path / "junit.xml")
    assert junit.find(".//testcase[@name='test_as_expected']//property[@name='verdict']").get("value") == "contradicted"


def test_quick_profile_deselects_cases_and_reports_them(project):
    project.write_module(
        """
        @pytest.mark.claim("S", quick="1")
        @pytest.mark.parametrize("n", [1, 2])
        def test_it(claim, n):
            claim.lower(nb.Arm(lambda seed: claim.setting("size", quick=1, paper=2), deterministic=True), 9)
        """
    )
    project.run_pytest().assert_outcomes(passed=1, deselected=1)
    assert [case["nodeid"] for case in project.results["not_run"]] == ["test_it.py::test_it[2]"]
    assert project.cases["test_it[1]"]["reductions"] == {"size": ["1", "2"]}
    project.run_pytest("--nichebench-budget=paper").assert_outcomes(passed=2)
    assert project.values["test_it[2]"][0] == [2, 2]


def test_diverged_run_is_worst_in_both_directions(project):
    project.write_module(
        """
        diverging_arm = nb.Arm(lambda seed: float("nan"), higher_is_better=True)
        def test_higher(claim): claim.higher(lambda seed: float("inf"), lambda seed: 0.9, higher_is_better=True)
        def test_not_lower(claim): claim.not_lower(diverging_arm, lambda seed: 0.9, margin=0.1)
        def test_undeclared(claim): claim.not_lower(lambda seed: float("nan"), lambda seed: 0.9, margin=0.1)
        """
    )
    project.run_pytest().assert_outcomes(failed=3)
    assert [case["verdict"] for case in project.cases.values()] == ["contradicted", "contradicted", "error"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("claim.lower(nb.Arm(lambda seed: None, name='mine'), 1)", "*'mine' failed on seed 1*None*"),
        ("claim.lower(nb.Arm(lambda seed: '3', name='mine'), 1)", "*'mine' failed on seed 1*not a str*"),
        ("claim.lower(nb.Arm(lambda seed: np.ones(1), name='mine'), 1)", "*'mine' failed on seed 1*array*"),
        ("claim.lower(nb.Arm(lambda seed: 1 / (seed - 3), name='mine'), 1)", "*'mine' failed on seed 3: ZeroDivision*"),
        ("claim.lower(1, [1, 2])", "*a must be an nb.Arm*"),
        ("claim.lower(nb.GA(), 1)", "*a must be an nb.Arm*"),
        ("claim.lower([], 1)", "*a must hold from 1 to 100,000 values*"),
        ("claim.lower(['1'], 1)", "*one number for each run*"),
        ("claim.equivalent([1], [1], margin=5)", "*margin, a fraction*"),
        ("claim.track([1]); claim.track([2])", "*one comparison*"),
        ("pass", "*made no comparison*"),
    ],
)
def test_invalid_usage_is_error_with_cause(project, body, message):
    project.write_module(f"def test_it(claim): {body}")
    result = project.run_pytest()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines([message])
    assert project.cases["test_it"]["verdict"] == "error"


@pytest.mark.parametrize("option", ["runs=10,5", "runs=x", "runs=0", "seed=-1", "level=2", "budget=huge", "save=../x"])
def test_invalid_options_are_usage_errors(project, option):
    result = project.run_pytest(f"--nichebench-{option}")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert option.partition("=")[2] in result.stderr.str()


def test_values_are_independent_of_workers_and_order_and_computed_once(project):
    project.write_module(SHARED_ARMS_SOURCE)
    project.spawn_pytest("-n", "2").stdout.fnmatch_lines(["5 supported; 36 runs computed*"])
    expected = project.values
    project.run_pytest("-n", "0").stdout.fnmatch_lines(["5 supported; 0 runs computed*"])
    assert project.values == expected
    reversed_nodeids = [f"test_it.py::{name}" for name in reversed(expected)]
    project.run_pytest("--nichebench-no-cache", *reversed_nodeids).stdout.fnmatch_lines(
        ["5 supported; 36 runs computed*"]
    )
    assert project.values == expected
    project.spawn_pytest("--nichebench-no-cache", "-n", "2", "-k", "niching")
    assert project.values == {"test_niching": expected["test_niching"]}
    assert "test_niching" in project.page_path.read_text()


def test_versioned_arm_follows_changed_import(project):
    project.write_module(
        """
        def f(seed):
            import helper
            return helper.VALUE
        def test_plain(claim): claim.track(nb.Arm(f, name="f"))
        def test_versioned(claim): claim.track(nb.Arm(f, name="f", version=1))
        """
    )
    for value in (1, 22):
        project.write_module(f"VALUE = {value}", name="helper")
        project.run_pytest()
    assert project.values == {"test_plain": [[22] * 10], "test_versioned": [[22] * 10]}


def test_workers_use_one_thread_each(project):
    project.write_module(
        """
        import threading, threadpoolctl
        def count_threads(seed):
            import scipy.linalg, torch
            initial_count = threading.active_count()
            nb.run(nb.GA(50), nb.BBOB(1), nb.Budget(steps=1))
            pool_sizes = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
            return max(*pool_sizes, torch.get_num_threads(), 1 + threading.active_count() - initial_count)
        def test_it(claim): claim.track(count_threads)
        """
    )
    project.spawn_pytest("-n", "2")
    assert project.values["test_it"] == [[1] * 10]


PROGRESS_SPY_CONFTEST = """
import pathlib
from nichebench.plugin import progress

history = []
format_run_counts = progress.format_run_counts
def record_run_counts(scratch_directory):
    if any(run_counts.startswith("3 runs") for run_counts in history):
        pathlib.Path("line_printed").touch()
    history.append(format_run_counts(scratch_directory))
    return history[-1]
progress.format_run_counts = record_run_counts
progress.INTERVAL_SECONDS = 0.1
"""
WAIT_FOR_PROGRESS_SOURCE = """
import os, time
def compute_value(seed):
    deadline = time.monotonic() + 120
    while seed == 4 and not os.path.exists("line_printed") and time.monotonic() < deadline:
        time.sleep(0.02)
    return 1
def test_slow(claim): claim.track(compute_value)
"""


@pytest.mark.parametrize("worker_count", ["0", "2"])
def test_progress_line_shows_running_test(project, worker_count):
    project.pytester.makeconftest(PROGRESS_SPY_CONFTEST)
    project.write_module(WAIT_FOR_PROGRESS_SOURCE)
    project.spawn_pytest("-n", worker_count).stdout.re_match_lines(
        [r"\[\d:\d\d\] 3 runs computed.* 0 of 1 cases done, time left not yet known; now test_slow"]
    )


def test_plugin_is_inert_without_claims(project):
    project.pytester.makepyfile(
        """
        import sys, pytest
        @pytest.fixture
        def claim(): return "another project's fixture"
        def test_imports(claim):
            assert not {"numpy", "numba", "torch", "scipy", "nevergrad", "plotly", "jinja2"} & set(sys.modules)
        """
    )
    result = project.spawn_pytest("-q", "-p", "no:cacheprovider")
    result.assert_outcomes(passed=1)
    assert "nichebench" not in result.stdout.str()
    assert not (project.path / ".nichebench").exists()


def test_constructing_arm_imports_no_heavy_library():
    code = (
        "import sys, nichebench as nb; nb.Arm(nb.GA(niching=nb.Sharing()), nb.BBOB(3), nb.Budget(steps=1)); "
        "nb.Nevergrad('CMA'); print({'numba', 'torch', 'scipy', 'nevergrad', 'plotly', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
