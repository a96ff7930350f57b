"""`--nichebench-verify` recomputes stored runs, and fails if a value differs."""

import json
import shutil
import time

import pytest

from nichebench.cli import main

FUNCTION_SUITE = """
import os

def measure(seed, level):
    with open("calls.log", "a") as log:
        log.write(f"{level} {seed}\\n")
    return level + np.random.default_rng([seed, level]).normal() + float(os.environ.get("OFFSET", 0))

@pytest.mark.parametrize("level", [10, 20])
def test_levels(claim, level):
    scale = claim.setting("scale", quick=1, paper=10)
    low = nb.Arm(lambda seed: measure(seed, level * scale), name="low", version=1)
    claim.lower(low, lambda seed: measure(seed, level * 99))

def test_plain():
    open("plain.log", "a").close()
"""
BUILT_IN_SUITE = """
def test_rates(claim):
    task, budget, pooled = nb.BBOB(3, samples=64), nb.Budget(steps=2), nb.TestLoss(1, sets=2)
    claim.lower(*(nb.Arm(nb.SGD(lr), task, budget, name=str(lr), measure=pooled) for lr in (1e-4, 1e-9)))
"""
VERIFY_OPTION = "--nichebench-verify=stored.json"


def store_results(project, source, *arguments):
    project.write_module(source)
    project.run_pytest(*arguments)
    shutil.copy(project.path / ".nichebench/report/results.json", project.path / "stored.json")
    for log in project.path.glob("*.log"):
        log.unlink()


def edit_first_arm(project, index, edit):
    path = project.path / "stored.json"
    stored = json.loads(path.read_text())
    values = stored["claims"][0]["arms"][0]["values"]
    values[index] = edit(values[index])
    path.write_text(json.dumps(stored))


def read_calls(project):
    return [tuple(map(int, line.split())) for line in (project.path / "calls.log").read_text().splitlines()]


def test_stored_seeds_and_profile_are_replayed_in_rounds_without_the_cache(project):
    store_results(project, FUNCTION_SUITE, "--nichebench-budget=paper", "--nichebench-seed=500", "--nichebench-runs=5")
    report = project.page_path.read_bytes()
    result = project.run_pytest(VERIFY_OPTION, "-n2")
    result.assert_outcomes(passed=2, deselected=1)
    result.stdout.fnmatch_lines(
        ["20 runs recomputed; 4 of 4 arms checked, in 20 of 20 stored values", "4 arms with no*"]
    )
    calls, levels = read_calls(project), [100, 200, 990, 1980]
    assert sorted(calls) == [(level, seed) for level in levels for seed in range(500, 505)]
    assert [sorted(level for level, _ in calls[start : start + 4]) for start in range(0, 20, 4)] == [levels] * 5
    assert project.page_path.read_bytes() == report
    assert not (project.path / "plain.log").exists()


def test_change_outside_the_cache_key_fails(project, monkeypatch):
    store_results(project, FUNCTION_SUITE)
    monkeypatch.setenv("OFFSET", "0.01")
    result = project.run_pytest(VERIFY_OPTION)
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(["'low' gives * on seed *, but * is stored; the relative tolerance is 1e-06"])
    assert project.run_pytest(VERIFY_OPTION, "--nichebench-margin=0.01").ret == pytest.ExitCode.OK
    project.run_pytest(VERIFY_OPTION, "-x").assert_outcomes(failed=1, skipped=1)


@pytest.mark.parametrize(
    ("edit", "failure_count"),
    [(lambda value: value * (1 + 1e-9), 0), (lambda value: value * 1.001, 1), (lambda _: None, 1)],
)
def test_user_function_has_a_relative_tolerance(project, edit, failure_count):
    store_results(project, FUNCTION_SUITE)
    edit_first_arm(project, -1, edit)
    project.run_pytest(VERIFY_OPTION).assert_outcomes(passed=2 - failure_count, failed=failure_count)


def test_built_in_arm_must_be_bit_exact(project):
    store_results(project, BUILT_IN_SUITE, "--nichebench-runs=3")
    project.run_pytest(VERIFY_OPTION).stdout.fnmatch_lines(
        ["30 runs recomputed; 2 of 2 arms checked, in 6 of 6*", "every checked*"]
    )
    edit_first_arm(project, 2, lambda value: value * (1 + 1e-15))
    project.run_pytest(VERIFY_OPTION).stdout.fnmatch_lines(["*on seed 11, but * is stored; it must have the same bits"])


def test_every_kind_of_side_is_checked_under_the_tests_patches(project):
    source = """
    import os
    def read(seed): return seed + float(os.environ["LEVEL"])
    def test_tasks(claim, monkeypatch):
        monkeypatch.setenv("LEVEL", "100")
        highest = nb.Highest([nb.Arm(read), nb.Arm(lambda seed: 103)], "highest")
        claim.higher(nb.Across({"x": read, "y": highest}), 0)
    def test_tracked(claim): claim.track(lambda seed: seed if seed % 2 else float("nan"))
    def test_given(claim): claim.lower([1, 2, 3, 4], [5, 6, 7, 8])
    """
    store_results(project, source)
    project.run_pytest(VERIFY_OPTION).assert_outcomes(passed=3)
    project.write_module(source.replace("7, 8", "7, 9").replace('"y"', '"z"').replace("seed % 2", "True"))
    project.run_pytest(VERIFY_OPTION).assert_outcomes(failed=3)


def test_the_time_limit_interrupts_a_run_and_an_empty_check_fails(project, monkeypatch):
    source = "import os, time\ndef test_slow(claim): claim.track(lambda seed: time.sleep(int(os.environ['WAIT'])) or 1)"
    monkeypatch.setenv("WAIT", "0")
    store_results(project, source)
    monkeypatch.setenv("WAIT", "100")
    start = time.monotonic()
    result = project.run_pytest(VERIFY_OPTION, "--nichebench-time-limit=1")
    assert time.monotonic() - start < 50
    assert result.ret == pytest.ExitCode.NO_TESTS_COLLECTED
    result.stdout.fnmatch_lines(["not checked, 1 case (test_slow): the time limit*", "NOT VERIFIED: no value*"])


def test_a_slow_case_does_not_take_the_whole_time_limit(project, monkeypatch):
    source = """
    import os, time
    def test_a_slow(claim): claim.track(lambda seed: time.sleep(int(os.environ["WAIT"])) or 1)
    def test_b_fast(claim): claim.track(lambda seed: seed)
    """
    monkeypatch.setenv("WAIT", "0")
    store_results(project, source)
    monkeypatch.setenv("WAIT", "100")
    monkeypatch.setattr("random.Random.shuffle", lambda self, items: None)
    project.run_pytest(VERIFY_OPTION, "--nichebench-time-limit=5").assert_outcomes(passed=1, skipped=1)


def test_summary_lists_unchecked_cases(project):
    source = FUNCTION_SUITE + "def test_data(claim): claim.track(lambda seed: len(open('data.csv').read()))\n"
    (project.path / "data.csv").write_text("1")
    store_results(project, source + "def test_deleted(claim): claim.track([1, 2])")
    (project.path / "data.csv").unlink()
    project.write_module(source + "def test_new(claim): claim.track([1, 2])")
    result = project.run_pytest(VERIFY_OPTION)
    result.assert_outcomes(passed=2, skipped=2)
    for line in ["(test_data): FileNotFoundError*data.csv*", "(test_new): no values*", "1 stored case: not among*"]:
        result.stdout.fnmatch_lines([f"not checked, *{line}"])


def test_seeded_function_cannot_replay_values_without_a_seed(project):
    store_results(project, "def test_it(claim): claim.track([1, 2])")
    project.write_module("def test_it(claim): claim.track(lambda seed: seed)")
    result = project.run_pytest(VERIFY_OPTION)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*its stored values have no first_seed"])


def test_an_error_in_an_arm_fails(project):
    store_results(project, FUNCTION_SUITE)
    project.write_module(FUNCTION_SUITE.replace("return level", "return 1 / 0"))
    project.run_pytest(VERIFY_OPTION).assert_outcomes(failed=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--nichebench-verify=missing.json"], "cannot read"),
        (["--nichebench-verify=."], "holds no results file"),
        (["--nichebench-time-limit=5"], "needs --nichebench-verify"),
        (["--nichebench-verify=x", "--nichebench-seed=0"], "takes no --nichebench-seed"),
    ],
)
def test_invalid_options_are_usage_errors(project, arguments, message):
    result = project.run_pytest(*arguments)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert message in result.stderr.str()


def test_the_command_verifies_the_shipped_results_from_any_directory(project, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["verify", "-k", "(test_sgd_diverges and F10) or (test_es_stagnates and comma-50)"])
    output = capsys.readouterr().out
    assert "1 of 3 arms checked" in output
    assert "not checked, 1 case (test_es_stagnates): they were stored with --nichebench-full-mnist" in output
    assert list(project.path.iterdir()) == []
