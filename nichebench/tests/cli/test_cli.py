import io
import json
from pathlib import Path

import pandas as pd
import pytest

import nichebench as nb

TASK = "BBOB(1, samples=100, hidden=(4,))"
SMALL_RUN_OPTIONS = ["-t", TASK, "--steps", "20", "--workers", "1"]


def test_compare_ranks_and_tests_every_pair(tmp_path):
    algorithms = {"slow": nb.SGD(1e-9), "fast": nb.SGD(1e-3), "twin": nb.SGD(1.01e-3), "wild": nb.SGD(1e9)}
    task, budget = nb.BBOB(1, samples=100, hidden=(4,)), nb.Budget(steps=20)
    comparison = nb.compare(algorithms, task, budget, workers=2)
    table = comparison.table.set_index("algorithm")
    assert table["against the best"].tolist() == ["", "worse", "worse", "worse"]
    assert table["seeds won"].tolist() == ["", "0 of 10", "0 of 10", "0 of 10"]
    unpaired = nb.compare(algorithms, task, budget, workers=2, paired=False).table
    assert unpaired["against the best"].tolist() == ["", "inconclusive", "worse", "worse"]
    assert unpaired.p.iloc[1] == table["plain p"].iloc[1] > 0.1
    assert table.loc["wild", ["rank", "diverged"]].tolist() == [4, 10]
    assert unpaired["runs to settle"].iloc[1] > 100
    assert [case.decision.alpha for case in comparison.results.claims] == [0.025 / 6] * 6
    fast = comparison.frame.query("algorithm == 'fast'")
    assert fast.value.tolist() == [nb.run(algorithms["fast"], task, budget, seed).loss for seed in fast.run]
    assert [trace.name for trace in comparison.plot().data if trace.name and trace.showlegend is None][2:] == [
        "slow",
        "wild (10 diverged)",
    ]
    assert len(comparison.plot(kind="runs").data) == 7
    assert "worse" in str(comparison)
    assert comparison.save(tmp_path).exists()


def test_compare_requires_direction_and_ties_equal_algorithms():
    class Fit(nb.Measure):
        def of_run(self, run):
            return -run.loss

    algorithms = {"slow": nb.SGD(1e-9), "fast": nb.SGD(1e-3), "same": nb.SGD(1e-3)}
    setup = algorithms, nb.BBOB(1, samples=100, hidden=(4,)), nb.Budget(steps=20)
    for measure in (Fit(), Fit().of_run):
        with pytest.raises(ValueError, match="higher_is_better"):
            nb.compare(*setup, measure=measure, workers=1)
        table = nb.compare(*setup, measure=measure, higher_is_better=True, workers=1).table
        assert dict(zip(table.algorithm, table["rank"], strict=True)) == {"fast": 1, "same": 1, "slow": 3}


@pytest.mark.parametrize(
    ("task", "workers", "expected_workers"),
    [
        (nb.Function(lambda x: float(x @ x), 2), None, 1),
        (nb.Function(lambda x: float(x @ x), 2), 3, 3),
        (nb.BBOB(1, samples=100, hidden=(4,)), None, None),
    ],
    ids=["user code", "explicit workers", "built in"],
)
def test_compare_defaults_to_one_worker_for_user_code_when_gpu_is_in_use(monkeypatch, task, workers, expected_workers):
    worker_counts = []
    monkeypatch.setattr("nichebench.execution.resources.is_gpu_in_use", lambda: True)
    monkeypatch.setattr("nichebench.comparing.get_local_pool", worker_counts.append)
    nb.compare([nb.ES(), nb.OnePlusOneES()], task, nb.Budget(steps=2), runs=2, workers=workers)
    assert worker_counts == [expected_workers]


def test_report_rejects_overwriting_baseline_and_compare_rejects_nan_margin(run_cli):
    data = Path(__file__).parents[1] / "data"
    stored, baseline = str(data / "results-format-1.json"), (data / "baseline-format-1.json").read_bytes()
    Path("main.json").write_bytes(baseline)
    assert "main.json is a baseline" in run_cli("report", stored, "-o", "main.json")[2]
    assert Path("main.json").read_bytes() == baseline
    assert [run_cli("report", stored, "-o", "all.json")[0] for _ in range(2)] == [0, 0]
    assert "own html output" in run_cli("report", stored, "-o", "all.json", "--format", "html")[2]
    assert "must be a finite number" in run_cli("compare", stored, stored, "--margin", "nan")[2]


def test_run_loads_custom_components_and_writes_report(run_cli):
    Path("mine.py").write_text(
        "import nichebench as nb\nclass Mine(nb.Niching):\n    def counts(self, members, losses): return losses * 0 + 1"
    )
    status, stdout, _ = run_cli(
        "run",
        "--load",
        "mine.py",
        "-a",
        "GA(6, niching=Mine())",
        "-a",
        "plain=GA(6)",
        *SMALL_RUN_OPTIONS,
        "--workers",
        "2",
    )
    assert status == 0
    assert "a verdict takes at least 17 seeds" in stdout
    [case] = json.loads(Path(".nichebench/report/results.json").read_text())["claims"]
    assert case["arms"][0]["values"] == case["arms"][1]["values"]
    assert "20 entries" in run_cli("cache")[1]
    run_cli("cache", "--clear")
    assert " 0 entries" in run_cli("cache")[1]


def test_report_merges_shards_and_compare_returns_gate_exit_code(run_cli):
    for report_directory, algorithm in {"good": "x=SGD(1e-3)", "bad": "x=SGD(1e-9)", "other": "+1=SGD(1e-4)"}.items():
        run_cli("run", "-a", algorithm, *SMALL_RUN_OPTIONS, "--report", report_directory)
    assert [run_cli("compare", *pair)[0] for pair in (("good", "bad"), ("bad", "good"), ("good", "good"))] == [1, 0, 0]
    table = pd.read_csv(io.StringIO(run_cli("report", "good/results.json", "other", "good", "--format", "csv")[1]))
    assert list(table.columns) == ["algorithm", "task", "run", "evaluations", "value"]
    assert table.groupby("algorithm").run.nunique().to_dict() == {"'+1": 10, "x": 10}
    assert table.evaluations.max() == 40
    assert "| x on F1 |" in run_cli("report", "good")[1]
    assert run_cli("report", "good", "-o", "again.html")[0] == 0
    assert Path("again.html").read_bytes() == Path("good/index.html").read_bytes()
    assert "different results" in run_cli("report", "good", "bad")[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "-a", "GAA", *SMALL_RUN_OPTIONS], "did you mean GA?"),
        (["run", "-a", "GA(", *SMALL_RUN_OPTIONS], "cannot read 'GA('"),
        (["run", "-a", "GA(size=3)", *SMALL_RUN_OPTIONS], "size"),
        (["run", "-a", "GA(0)", *SMALL_RUN_OPTIONS], "population"),
        (["run", "-a", "__import__('os').getcwd()", *SMALL_RUN_OPTIONS], "unknown"),
        (["run", "-a", "Sharing", *SMALL_RUN_OPTIONS], "algorithm must be"),
        (["run", "-a", "GA", "-t", "25", "--steps", "1"], "function"),
        (["run", "-a", "GA", "-t", "3"], "--steps"),
        (["run", "-a", "GA", "-t", "3", "--traversals", "10", "--workers", "1"], "budget"),
        (["run", "-a", "GA", *SMALL_RUN_OPTIONS, "--load", "text.json"], "cannot load text.json"),
        (["report", "absent.json"], "absent.json"),
        (["report", "."], "results.json"),
        (["report", "text.json"], "text.json"),
        (["report", "empty.json"], "empty.json"),
        (["report", "list.json"], "list.json"),
        (["report", "future.json"], "format is 99"),
        (["report", "future.json", "-o", "out.docx"], "--format"),
        (["report", "future.json", "-o", "future.json", "--format", "csv"], "would be lost"),
        (["compare", "list.json"], "AFTER"),
        (["frobnicate"], "frobnicate"),
    ],
)
def test_invalid_input_prints_one_error_line(run_cli, arguments, message):
    for name, content in {"text": "some words", "empty": "", "list": "[1]", "future": '{"format": 99}'}.items():
        Path(f"{name}.json").write_text(content)
    status, _, error = run_cli(*arguments)
    assert status == 2
    assert error.count("\n") == 1
    assert message in error


@pytest.mark.parametrize(
    "name", ["reproduce", "run", "report", "compare", "history", "cache", "init", "rank", "runs-needed"]
)
def test_help_has_examples(run_cli, name):
    assert f"    nichebench {name}" in run_cli(name, "--help")[1]


@pytest.mark.parametrize("has_browser", [True, False])
def test_results_opens_the_stored_report(run_cli, tmp_path, monkeypatch, has_browser):
    opened_urls = []
    monkeypatch.setattr("webbrowser.open", lambda url: opened_urls.append(url) or has_browser)
    status, _, errors = run_cli("results")
    page = tmp_path / "reports/latest/paper.html"
    assert (status, opened_urls) == (0, [page.as_uri()])
    assert "Crossover by layer is worse" in page.read_text(encoding="utf-8")
    assert ("found no web browser" in errors) != has_browser
