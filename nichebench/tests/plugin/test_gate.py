"""End-to-end tests of the regression gate, in which `nichebench compare` must agree with pytest."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from nichebench.cli import main

BASELINE_PATH = ".nichebench/baselines/main.json"
SOURCE = """
def noise(seed): return np.random.default_rng(seed).normal()
def loss(seed): return {loss} + noise(seed)
def test_loss(claim): claim.track(loss, higher_is_better=False)
def test_accuracy(claim): claim.track(lambda seed: {accuracy} + noise(seed) / 100, higher_is_better=True)
def test_undeclared(claim): claim.track(lambda seed: {offset} + noise(seed))
def test_pair(claim): claim.lower(nb.Arm(lambda seed: {pair} + noise(seed), name="ours"), lambda seed: {pair} + 50)
def test_plain(): pass
"""


def write_suite(project, *edits, loss=100, accuracy=0.9, offset=0, pair=10, name="test_it"):
    source = SOURCE.format(loss=loss, accuracy=accuracy, offset=offset, pair=pair)
    for original, replacement in edits:
        assert original in source
        source = source.replace(original, replacement)
    project.write_module(source, name)


@pytest.fixture
def saved_project(project):
    """Return a project whose suite is saved as the baseline "main"."""
    write_suite(project)
    project.run_pytest("--nichebench-save=main").assert_outcomes(passed=5)
    return project


def run_cli(*arguments):
    with pytest.raises(SystemExit) as exit_info:
        main(list(arguments))
    return exit_info.value.code


def run_comparison(project, *arguments, spawn=False):
    """Compare with pytest and the CLI. Return (test, status) for each arm that changed, and pytest's output."""
    result = (project.spawn_pytest if spawn else project.run_pytest)("--nichebench-compare=main", *arguments)
    changes = project.results["gate"]["changes"]
    failure_count = sum(change.get("fails", False) for change in changes)
    assert result.ret == run_cli("compare", BASELINE_PATH, ".nichebench/report") == (failure_count > 0)
    assert result.parseoutcomes().get("regressed", 0) == failure_count
    statuses = {(change["nodeid"].partition("::test_")[2], change["status"]) for change in changes}
    return {(test, status) for test, status in statuses if status not in ("unchanged", "not run")}, result.stdout


def read_baseline_arms(project):
    return {case["nodeid"]: case["arms"] for case in json.loads((project.path / BASELINE_PATH).read_text())["claims"]}


def test_unchanged_code_is_identical_and_saving_is_idempotent(saved_project):
    changed, output = run_comparison(saved_project)
    assert changed == set()
    output.fnmatch_lines(["*; 100 runs computed*", "No regression against main: 5 unchanged", "5 arms are identical*"])
    assert "5 arms are identical" in saved_project.page_path.read_text()
    files = {path: path.read_bytes() for path in (saved_project.path / BASELINE_PATH).parent.iterdir()}
    saved_project.run_pytest("--nichebench-save=main")
    assert files == {path: path.read_bytes() for path in files}


def test_other_seeds_and_rounding_drift_pass(saved_project):
    write_suite(saved_project, loss=100.000001, offset=1e-9)
    assert run_comparison(saved_project)[0] == run_comparison(saved_project, "--nichebench-seed=77")[0] == set()


@pytest.mark.parametrize("seed", [1, 77])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"loss": 103}, {("loss", "worse")}),
        ({"accuracy": "(np.nan if seed % 10 > 6 else 0.95)"}, {("accuracy", "worse")}),
        ({"accuracy": 0.99, "loss": 90}, {("accuracy", "better"), ("loss", "better")}),
        ({"offset": -5}, {("undeclared", "changed")}),
        ({"pair": 5}, {("pair", "changed")}),
        ({"loss": "1 / 0"}, {("loss", "error")}),
    ],
    ids=lambda value: str(sorted(value) if isinstance(value, set) else value),  # workers must agree on the order
)
def test_each_kind_of_change_gets_its_status(saved_project, change, expected, seed):
    write_suite(saved_project, **change)
    changed, output = run_comparison(saved_project, f"--nichebench-seed={seed}")
    assert changed == expected
    assert ("higher_is_better=True or False" in output.str()) == any(status == "changed" for _, status in expected)


def test_margin_is_a_fraction_of_the_baseline_values(saved_project):
    write_suite(saved_project, loss=100.5)
    assert saved_project.run_pytest("--nichebench-compare=main", "--nichebench-margin=0.01").ret == 0
    assert saved_project.run_pytest("--nichebench-compare=main", "--nichebench-margin=0.001").ret == 1


@pytest.mark.parametrize(
    "edit",
    [
        ("def test_loss", "@pytest.mark.claim(margin=0.01)\ndef test_loss"),
        ("claim.track(loss,", "claim.track(loss, margin=0.01,"),
    ],
    ids=["marker", "track"],
)
def test_own_margin_overrides_the_option_and_is_stored(saved_project, edit):
    write_suite(saved_project, edit, loss=100.5, accuracy=0.895)
    assert run_comparison(saved_project, "--nichebench-margin=0.001")[0] == {("accuracy", "worse")}
    write_suite(saved_project, edit, loss=102)
    assert run_comparison(saved_project, "--nichebench-margin=0.5")[0] == {("loss", "worse")}


def test_collapse_on_the_last_seeds_fails(saved_project):
    write_suite(saved_project, loss="(5000 if seed > 16 else 100)")
    changed, output = run_comparison(saved_project)
    assert changed == {("loss", "worse")}
    output.fnmatch_lines(["worse*test_loss*4 of 20 runs collapsed to about*"])


def test_deterministic_arm_fails_on_any_change_beyond_rounding(project):
    for value, option, exit_code in ((2, "save", 0), (2 + 1e-9, "compare", 0), (2.001, "compare", 1)):
        project.write_module(f"def test_it(claim): claim.track(nb.Arm(lambda seed: {value}, deterministic=True))")
        result = project.run_pytest(f"--nichebench-{option}=main")
        assert result.ret == exit_code
    result.stdout.fnmatch_lines(["changed*median 2 -> 2.001*"])


def test_arms_match_regardless_of_xdist_group(project):
    group_edit = ("def test_loss", "@pytest.mark.xdist_group('g')\ndef test_loss")
    write_suite(project, group_edit)
    project.run_pytest("--nichebench-save=main")
    write_suite(project, group_edit, loss=1000)
    changed, output = run_comparison(project, "-n", "2", "--dist", "loadgroup", spawn=True)
    assert changed == {("loss", "worse")}
    output.fnmatch_lines(["REGRESSION against main: 4 unchanged, 1 worse", "worse*test_loss*median * -> *same seeds*"])


@pytest.mark.parametrize(("loss", "exit_code"), [(100, 0), (110, 1)])
def test_arms_match_regardless_of_root_directory(project, monkeypatch, loss, exit_code):
    write_suite(project, name="tests/test_it")
    project.run_pytest("--nichebench-save=main")
    write_suite(project, name="tests/test_it", loss=loss)
    monkeypatch.chdir("tests")
    result = project.run_pytest("--nichebench-compare=main", "--nichebench-save=main")
    result.stdout.fnmatch_lines([f"* against main: {5 - exit_code} unchanged*"])
    assert result.ret == run_cli("compare", f"../{BASELINE_PATH}", ".nichebench/report") == exit_code
    assert all(nodeid.startswith("tests/") for nodeid in read_baseline_arms(project))


def test_anonymous_arms_match_by_position(saved_project):
    write_suite(
        saved_project, ("lambda seed: 0 + noise(seed)", "noise"), ("track(loss,", "track(lambda seed: loss(seed),")
    )
    assert run_comparison(saved_project)[0] == set()


@pytest.mark.parametrize(
    ("edits", "note"),
    [
        ([("def loss", "def cost"), ("(loss,", "(cost,")], "renamed to test_it.py::test_loss, cost?"),
        ([("test_loss", "test_cost")], "renamed to test_it.py::test_cost, loss?"),
        ([("test_loss", "no_test_loss")], ""),
        ([("def test_loss", "@pytest.mark.skip(reason='flaky')\ndef test_loss")], "*flaky"),
    ],
)
def test_missing_arm_fails_until_accepted(saved_project, edits, note):
    write_suite(saved_project, *edits)
    changed, output = run_comparison(saved_project)
    assert ("loss", "missing") in changed
    output.fnmatch_lines([f"missing test_it.py::test_loss, loss*{note}", "*accept it: pytest --nichebench-accept=main"])
    saved_project.run_pytest("--nichebench-save=main")
    assert ("loss", "missing") in run_comparison(saved_project)[0]
    saved_project.run_pytest("--nichebench-accept=main")
    assert run_comparison(saved_project)[0] == set()


@pytest.mark.parametrize("content", [None, "", "pytest.importorskip('absent')\ndef test_it(claim): pass"])
def test_arms_of_a_deleted_empty_or_skipped_file_are_missing(saved_project, content):
    saved_project.write_module("def test_other(): pass", "test_other")
    if content is None:
        (saved_project.path / "test_it.py").unlink()
    else:
        saved_project.write_module(content)
    assert len(run_comparison(saved_project)[0]) == 4


@pytest.mark.parametrize(
    "subset",
    [
        ["-k", "accuracy"],
        ["-k", "plain"],
        ["test_it.py::test_pair"],
        ["more"],
        ["--ignore=test_it.py"],
        ["--ignore=more"],
        ["--deselect=test_it.py::test_loss"],
        ["--lf"],
    ],
    ids=" ".join,
)
def test_a_subset_passes_and_accepting_it_drops_nothing(project, subset):
    write_suite(project)
    write_suite(project, name="more/test_more")
    project.run_pytest("--nichebench-save=main")
    before = read_baseline_arms(project)
    last_failed_path = project.path / ".pytest_cache/v/cache/lastfailed"
    last_failed_content = '{"more/test_more.py::test_loss": true}'
    last_failed_path.write_text(last_failed_content)
    assert run_comparison(project, *subset)[0] == set()
    last_failed_path.write_text(last_failed_content)
    assert project.run_pytest("--nichebench-accept=main", *subset).ret == 0
    assert read_baseline_arms(project) == before


def test_merged_shards_are_compared_as_one_session(saved_project):
    write_suite(saved_project, ("test_pair", "no_test_pair"))
    for shard in ("loss", "not loss"):
        saved_project.run_pytest("-k", shard, f"--nichebench-report={shard}")
    run_cli("report", "loss", "not loss", "-o", "all.json")
    assert run_cli("compare", BASELINE_PATH, "all.json") == 1
    write_suite(saved_project)
    saved_project.run_pytest("-k", "not loss", "--nichebench-report=not loss")
    run_cli("report", "loss", "not loss", "-o", "all.json")
    assert run_cli("compare", BASELINE_PATH, "all.json") == 0


def test_interrupted_session_fails_the_gate(saved_project, capsys):
    write_suite(saved_project, ("def test_pair", "def test_stop(): pytest.exit('stop')\ndef test_pair"))
    saved_project.run_pytest()
    assert run_cli("compare", BASELINE_PATH, ".nichebench/report") == 1
    assert "The run stopped before every claim had run" in capsys.readouterr().out


def test_gate_bypasses_the_cache_for_user_code(project):
    project.write_module(
        """
        def f(seed): return float(open("value").read()) + seed / 100
        def test_it(claim): claim.track(nb.Arm(f, name="f", version=1))
        """
    )
    for value, arguments, exit_code in (
        (5, [], 0),
        (1, ["--nichebench-save=main"], 0),
        (9, ["--nichebench-compare=main"], 1),
    ):
        (project.path / "value").write_text(str(value))
        assert project.run_pytest(*arguments).ret == exit_code
        assert project.values["test_it"][0][0] == value + 0.01


def test_slow_drift_fails_until_it_is_accepted_and_shows_in_the_history(saved_project, capsys):
    def run_drift_step(step, option):
        write_suite(saved_project, accuracy=0.9 - 0.0006 * step)
        return saved_project.run_pytest(f"--nichebench-{option}=main")

    for step in (1, 2, 3):
        assert run_drift_step(step, "compare").ret == (step > 1)
        run_drift_step(step, "save")
    run_drift_step(3, "compare").stdout.fnmatch_lines(["worse*test_accuracy*since the accepted level of 20*"])
    run_drift_step(3, "accept")
    assert run_drift_step(3, "compare").ret == 0
    capsys.readouterr()
    assert run_cli("history", "main", "-k", "ACCURACY") == 0
    title, _, *rows = capsys.readouterr().out.partition("\n\n")[0].splitlines()
    assert title.endswith("█▆▃▁▁")
    assert [row.endswith("accepted") for row in rows] == [True, False, False, False, True]
    assert "test_accuracy" in (saved_project.path / ".nichebench/report/history-main.html").read_text()


def test_reverting_a_saved_improvement_fails(saved_project):
    for accuracy in (0.95, 0.9):
        write_suite(saved_project, accuracy=accuracy)
        saved_project.run_pytest("--nichebench-save=main")
    assert run_comparison(saved_project)[0] == {("accuracy", "worse")}


def test_a_baseline_of_format_1_is_compared_and_its_values_are_kept(project, capsys):
    (project.path / BASELINE_PATH).parent.mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "data/baseline-format-1.json", BASELINE_PATH)
    for value, option, exit_code in ((0.9, "compare", 0), (0.89, "compare", 1), (0.91, "save", 0)):
        project.write_module(
            f"def test_accuracy(claim): claim.track(lambda s: {value} + s / 1000, higher_is_better=True)",
            "test_example",
        )
        assert project.run_pytest(f"--nichebench-{option}=main", "test_example.py::test_accuracy").ret == exit_code
    capsys.readouterr()
    run_cli("history", "main", "-k", "test_accuracy")
    assert [row.split()[2] for row in capsys.readouterr().out.splitlines()[2:4]] == ["0.9055", "0.9205"]
    assert len(read_baseline_arms(project)) > 1


def test_concurrent_saves_keep_every_arm(project):
    project.write_module(
        "@pytest.mark.parametrize('n', range(4))\ndef test_it(claim, n): claim.track(lambda seed: n + seed)"
    )
    project.pytester.makeconftest(
        """
        import time
        from nichebench.storage import baseline
        write_together = baseline.write_together
        baseline.write_together = lambda contents: time.sleep(0.5) or write_together(contents)
        """
    )
    command = [sys.executable, "-m", "pytest", "-q", "--nichebench-save=main"]
    shards = [subprocess.Popen([*command, f"test_it.py::test_it[{n}]", f"--nichebench-report={n}"]) for n in range(4)]
    assert [shard.wait(timeout=120) for shard in shards] == [0] * 4
    assert (
        len(read_baseline_arms(project))
        == len(Path(BASELINE_PATH).with_suffix(".history.jsonl").read_text().splitlines())
        == 4
    )


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_merges_the_saves_of_two_branches(saved_project):
    def run_git(*arguments):
        subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments], check=True)

    run_git("init", "-b", "trunk")
    run_git("add", ".nichebench/baselines")
    run_git("commit", "-m", "baseline")
    for branch, change in (("loss", {"loss": 90}), ("accuracy", {"accuracy": 0.95})):
        run_git("checkout", "-b", branch, "trunk")
        write_suite(saved_project, **change)
        saved_project.run_pytest("--nichebench-save=main")
        run_git("commit", "-am", branch)
    run_git("merge", "loss", "-m", "merge")
    write_suite(saved_project, loss=90, accuracy=0.95)
    run_comparison(saved_project)[1].fnmatch_lines(["5 arms are identical*"])
    assert run_cli("history", "main") == 0


def test_unknown_baseline_name_is_a_usage_error(saved_project):
    result = saved_project.run_pytest("--nichebench-compare=mian")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*no baseline 'mian'*: main"])


def test_too_few_runs_for_the_correction_is_an_error(saved_project):
    write_suite(saved_project, loss=110, accuracy=0.5)
    result = saved_project.run_pytest("--nichebench-compare=main", "--nichebench-runs=1", "-k", "not pair")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["error: *can never pass the correction for 2 tests: give both sides 6 runs or more"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_baseline_with_other_encoding_and_provenance_is_compared(saved_project, encoding):
    content = json.loads((saved_project.path / BASELINE_PATH).read_text())
    content["provenance"]["versions"]["python"] = "3.99.0"
    (saved_project.path / BASELINE_PATH).write_text(json.dumps(content, indent=4), encoding=encoding, newline="\r\n")
    run_comparison(saved_project)[1].fnmatch_lines(["differs in python: 3.99.0 -> 3.*"])


def test_failed_session_leaves_the_baseline_unchanged(saved_project):
    before = read_baseline_arms(saved_project)
    write_suite(saved_project, loss=110)
    assert saved_project.run_pytest("--nichebench-save=main", "--nichebench-compare=main").ret == 1
    write_suite(saved_project, loss="1 / 0")
    assert (
        saved_project.run_pytest("--nichebench-save=main").ret
        == saved_project.run_pytest("--nichebench-accept=main").ret
        == 1
    )
    assert read_baseline_arms(saved_project) == before
