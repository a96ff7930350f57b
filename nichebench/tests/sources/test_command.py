"""Test `nb.Command` with shell scripts, which start much faster than Python."""

import contextlib
import math
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import nichebench as nb
from nichebench.execution import resources
from nichebench.execution.cache import Cache
from nichebench.execution.sampler import Sampler
from nichebench.sources.command_results import parse_result_line, read_result_file

HANG = "sleep 60 & echo $! > pid$1.tmp; mv pid$1.tmp child$1.pid; wait"


@pytest.fixture(autouse=True)
def working_directory(project, monkeypatch):
    monkeypatch.setattr(resources, "get_core_count", lambda: 2)


def create_command(source, arguments="", **options):
    Path("run.sh").write_text(source)
    return nb.Command(f"sh run.sh {{seed}} {arguments}", **options)


def collect_values(arm, count=3, **options):
    return Sampler(cache=Cache(Path("cache")), **options).collect_samples([arm], count)[arm].values


def count_cache_entries():
    return Cache(Path("cache")).measure_usage()[0]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def assert_children_exit():
    pids = [int(path.read_text()) for path in Path().glob("child*.pid")]
    assert pids
    start = time.monotonic()
    wait_until(lambda: not any(map(is_running, pids)))
    assert time.monotonic() - start < 10


def test_placeholders_are_filled_after_splitting():
    arguments = """{path} '{"a":{"b":{seed}}}' {{print}} ${HOME} '*'"""
    command = create_command('printf "%s\\n" "$@" > arguments; echo 1', arguments)
    assert command.with_settings(path="a b/{seed}; c")(7) == 1
    expected = ["7", "a b/{seed}; c", '{"a":{"b":7}}', "{print}", "${HOME}", "*"]
    assert Path("arguments").read_text().splitlines() == expected
    with pytest.raises(ValueError, match=r"\{path\} has no value"):
        command(7)
    with pytest.raises(ValueError, match=r"\['path'\], got \['seed'\]"):
        command.with_settings(seed=1)


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("train --seed 1", {}, "must contain {seed}"),
        ("train {{seed}}", {}, "must contain {seed}"),
        ("train {seed} | tail", {}, "without a shell"),
        ("GPU=0 train {seed}", {}, "env NAME=value"),
        ("train {seed}", {"result_file": "a.json"}, "must contain {output_directory}"),
        ("train {seed} {output_directory}", {"result_file": "../a.json"}, "relative path"),
        ("train {seed}", {"timeout": 0}, "timeout"),
        ("train {seed}", {"on_failure": "skip"}, "on_failure"),
    ],
)
def test_invalid_arguments_are_rejected(command, options, message):
    with pytest.raises(ValueError, match=message):
        nb.Command(command, **options)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("uv run python -u src/train.py {seed}", "train.py"),
        ("python -m net.train {seed}", "net.train"),
        ("./simulate --plugin secret.py -m mode {seed}", "simulate"),
        (["Rscript", Path("my models/fit.R"), 3, "{seed}"], "fit.R"),
    ],
)
def test_default_name_is_script_name(command, expected):
    assert nb.Arm(nb.Command(command)).label == expected


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.json", '{"test": {"f1": 0.5}, "loss": [2, "inf"], "id": "12"}', {"test.f1": 0.5, "loss": [2, math.inf]}),
        ("a.jsonl", '{"loss": 2}\n{"loss": 1}\n{"f1": 0.5}\n', {"loss": [2, 1], "f1": [0.5]}),
        ("a.csv", "model;loss\nnet;0,5\n", {"loss": 0.5}),
        ("a.csv", "loss,f1\n3,\n,0.5\n2,\n,0.75\n", {"loss": [3, 2], "f1": [0.5, 0.75]}),
        ("a.csv", "step,loss\n0,3\n1,\n", {"step": [0, 1]}),
    ],
)
def test_result_file_gives_numbers_and_curves(name, text, expected):
    Path(name).write_text(text)
    assert read_result_file(Path(name)) == expected


def test_result_line_is_parsed_whole():
    assert parse_result_line("loss=1e-3, test accuracy: 93.5%") == {"loss": 0.001, "test accuracy": 93.5}
    for line in ("", "done in 3 s", "loss: 0,5", "time: 12:30", "loss=1 loss=2", "null"):
        with pytest.raises(ValueError, match=r"expected a number|same name|no number"):
            parse_result_line(line)


def test_each_run_has_empty_output_directory():
    source = 'test -z "$(ls $2)" && mkdir $2/v0 && printf "loss\\n9\\n$1\\n" > $2/v0/log.csv'
    assert collect_values(nb.Arm(create_command(source, "{output_directory}", result_file="*/log.csv"))) == [1, 2, 3]


def test_commands_are_sides():
    command = create_command("echo $(($1 + $2))", "{offset}")
    assert nb.Claim().higher(command.with_settings(offset=100), command.with_settings(offset=0)).verdict == "supported"


def test_failure_raises_with_log_and_ends_other_runs():
    source = f"if [ $1 = 1 ]; then until [ -e child2.pid ]; do sleep 0.02; done; echo no memory >&2; exit 3; fi; {HANG}"
    with pytest.raises(nb.ArmError, match=r"seed 1.*status 3\n.*no memory"):
        collect_values(nb.Arm(create_command(source)))
    assert_children_exit()


def test_timeout_ends_process_group():
    assert math.isnan(create_command(HANG, timeout=1, on_failure="diverged")(1)["loss"][-1])
    assert_children_exit()


@pytest.mark.parametrize("options", [{}, {"measure": "loss"}, {"measure": "loss", "at": 0}])
def test_failed_run_is_diverged_and_not_cached(options):
    command = create_command("""[ $1 != 1 ] && echo '{"loss": ['$1']}'""", on_failure="diverged")
    arm = nb.Arm(command, **options)
    sample = Sampler(cache=Cache(Path("cache"))).collect_samples([arm], 3)[arm]
    assert (sample.values, sample.measure, count_cache_entries()) == ([None, 2, 3], "loss", 2)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("./missing {seed}", "cannot start missing"),
        ("sh missing.sh {seed}", "cannot start missing.sh"),
        ("env SEED={seed} ./missing", "cannot start"),
        ("sh -c 'kill -TERM $$' {seed}", "interrupted"),
        ("true {seed}", "cannot read the last printed line"),
    ],
)
def test_other_failures_are_never_diverged(command, message):
    with pytest.raises(nb.ArmError, match=message):
        collect_values(nb.Arm(nb.Command(command, on_failure="diverged")))


@pytest.mark.parametrize("name", ["run.sh", "net.yaml", "split2.csv"])
def test_named_files_join_cache_key(name):
    for file_name in ("net.yaml", "split2.csv", "declared"):
        Path(file_name).touch()
    command = create_command("echo $1", "--config=net.yaml split{seed}.csv")
    arm, computed_flags = nb.Arm(command, name="net", depends_on=["declared"]), []
    for _ in range(2):
        collect_values(arm, 2, on_run=computed_flags.append)
    Path(name).write_text("echo $1 # edited")
    collect_values(arm, 2, on_run=computed_flags.append)
    assert computed_flags == [True, True, False, False, True, True]


def test_cached_runs_are_revalidated(monkeypatch):
    arm = nb.Arm(create_command("echo $(($1 * $SCALE))"))
    for scale in (1, 10):
        monkeypatch.setenv("SCALE", str(scale))
        assert collect_values(arm) == [scale, 2 * scale, 3 * scale]


@pytest.mark.parametrize("options", [{}, {"name": "net", "depends_on": ["run.sh"]}])
def test_seeds_run_in_parallel_and_once(options):
    source = "echo $1 >> started; until [ $(wc -l < started) -ge 2 ]; do sleep 0.02; done; echo $1"
    assert collect_values(nb.Arm(create_command(source, timeout=20), **options)) == [1, 2, 3]
    assert sorted(Path("started").read_text().split()) == ["1", "2", "3"]


def test_parallel_runs_limits_any_executor():
    command = create_command("mkdir gpu && sleep 0.05 && rmdir gpu && echo $1", parallel_runs=1)
    with ThreadPoolExecutor(3) as executor:
        assert collect_values(nb.Arm(command), executor=executor) == [1, 2, 3]


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_ends_runs_and_keeps_finished_ones(project, signal_number):
    create_command(f"if [ $1 -le 2 ]; then echo $1; else {HANG}; fi")
    command = "nb.Command('sh run.sh {seed}', on_failure='diverged', parallel_runs=2)"
    process = project.start_python("-c", f"import nichebench as nb; nb.Claim(cache='cache').track({command})")
    wait_until(lambda: len(list(Path().glob("child*.pid"))) == 2)
    process.send_signal(signal_number)
    assert process.wait(30) != 0
    assert_children_exit()
    assert count_cache_entries() == 2


def test_stored_files_hold_no_arguments_or_log(project):
    Path("run.sh").write_text('echo "$@" password-in-log; [ $2 = 0.25 ] && echo $1')
    project.write_module("""
        def create_command(lr):
            command = nb.Command("sh run.sh {seed} {lr} --key=sk-argument {token}")
            return command.with_settings(lr=lr, token="sk-setting")

        def test_passes(claim):
            claim.track(create_command(0.25))

        def test_fails(claim):
            claim.track(create_command(1))
    """)
    result = project.run_pytest("--junitxml=junit.xml")
    result.assert_outcomes(passed=1, failed=1)
    assert "password-in-log" in result.stdout.str()
    stored = "".join(path.read_text() for path in [Path("junit.xml"), *project.page_path.parent.glob("*.*")])
    assert "run.sh(lr=0.25, token=<hidden>)" in str(project.results)
    assert "exited with status 1" in stored
    assert [secret for secret in ("password-in-log", "sk-argument", "sk-setting") if secret in stored] == []
