"""The init, rank and runs-needed commands, and the export of LaTeX tables and figures."""

import xml.etree.ElementTree as ET
from pathlib import Path

import pandas as pd
import pytest

from ..latex import compile_latex

NAMES = [r"\input{x} 50% $a_b$ & c#", "[x]--y ^~<|>", "*α-net"]
RANK_ARGUMENTS = ["rank", "log.csv", "--value", "v", "--by", "m", "--task", "t", "--seed", "s"]


@pytest.fixture
def run_cli_after_rank(run_cli):
    rows = [
        (name, task, seed, index + seed / 9) for index, name in enumerate(NAMES) for task in "xyz" for seed in range(6)
    ]
    pd.DataFrame(rows, columns=list("mtsv")).to_csv("log.csv", index=False)
    assert "--higher-is-better" in run_cli(*RANK_ARGUMENTS)[2]
    status, stdout, _ = run_cli(*RANK_ARGUMENTS, "--higher-is-better", "--report", "out")
    assert (status, stdout.splitlines()[3].split()[:3]) == (0, ["x", "1", NAMES[2]])
    return run_cli


def test_init_writes_claims_that_pass_and_overwrites_nothing(project, run_cli, monkeypatch):
    monkeypatch.chdir(project.path)
    assert run_cli("init")[0] == 0
    project.run_pytest("claims").assert_outcomes(passed=2, xfailed=1)
    Path("claims/expected.toml").unlink()
    assert "would be lost" in run_cli("init")[2]
    assert not Path("claims/expected.toml").exists()
    assert "pytest claims -n auto" in Path(".github/workflows/claims.yml").read_text()


def test_latex_tables_compile_and_escape_names(run_cli_after_rank):
    run_cli_after_rank(
        "report", "out", str(Path(__file__).parents[1] / "data/results-format-1.json"), "-o", "table.tex"
    )
    tables = [run_cli_after_rank("report", "out", "--table", "latex")[1], Path("table.tex").read_text("utf-8")]
    text = "".join(compile_latex("\n".join(tables), Path.cwd()).split())
    assert all(part in text for part in (r"\input{x}50%$a", "b$&c#", "[x]--y", "<|>", "*α-net", "supported"))


def test_figures_export_to_svg_and_pdf_with_literal_names(run_cli_after_rank):
    assert "choose one with --figure" in run_cli_after_rank("report", "out", "-o", "one.svg")[2]
    assert run_cli_after_rank("report", "out", "-o", "one.svg", "--figure", "mean ranks")[0] == 0
    assert all(name in "".join(ET.parse("one.svg").getroot().itertext()) for name in NAMES)
    stored = str(Path(__file__).parents[1] / "data/results-format-1.json")
    assert (
        run_cli_after_rank("report", stored, "-o", "all.pdf")[0]
        == run_cli_after_rank("report", "out", "-o", "some.pdf", "--figure", "Comparison:")[0]
        == 0
    )
    assert Path("some.pdf").read_bytes().count(b"/Type /Page ") == 4


def test_runs_needed_prints_the_plan(run_cli):
    assert run_cli("runs-needed", "--shift", "3", "--unpaired")[1].startswith("4 runs an arm at most: supported in 8")


def test_runs_needed_plans_for_a_rate(run_cli):
    output = run_cli("runs-needed", "--rate", "1", "--threshold", "0.5", "--level", "0.01")[1]
    assert output.startswith("7 runs an arm at most: supported in 100%")  # 0.5 ** 7 is the first power below 0.01
