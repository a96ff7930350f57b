import io
import shutil
import sys
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import nichebench as nb

DATA_DIRECTORY = Path(__file__).parents[1] / "data"
TABLE = "模型,b\n" + "".join(f"{index},{2 * index + 10}\n" for index in range(8))
RANK_ARGUMENTS = ("rank", "table.csv", "--lower-is-better")
CLAIM_SOURCE = "def test_σ(claim):\n    claim.track(nb.Arm(lambda seed: seed, name='模型'), higher_is_better=True)"


@pytest.fixture(autouse=True)
def _write_inputs(tmp_path):
    (tmp_path / "table.csv").write_text(TABLE, encoding="utf-8")
    shutil.copy(DATA_DIRECTORY / "results-format-1.json", tmp_path / "old.json")
    shutil.copy(DATA_DIRECTORY / "baseline-format-1.json", tmp_path / "main.json")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("results.json", ("rank", "results.json", "--lower-is-better", "--report", ".")),
        ("index.html", (*RANK_ARGUMENTS, "--report", ".")),
        ("results.json", ("run", "-a", "GA(10)", "-t", "1", "--steps", "1", "--report", ".")),
        ("my.html", ("history", "main.json", "-o", "my.html")),
        *(
            (f"my.{suffix}", ("report", "old.json", "--output", f"my.{suffix}"))
            for suffix in ("html", "md", "csv", "json", "tex", "pdf", "svg")
        ),
    ],
)
def test_command_keeps_user_file(run_cli, name, arguments):
    Path(name).write_text("user data")
    exit_code, _, error = run_cli(*arguments)
    assert exit_code == 2
    assert f"{name} is" in error
    assert f"change {'--report' if '--report' in arguments else '--output'}" in error
    assert Path(name).read_text() == "user data"


def test_merge_keeps_its_input(run_cli):
    assert "one of the inputs" in run_cli("report", "old.json", "-o", str(Path("old.json").absolute()))[2]


def test_own_outputs_are_replaced(run_cli):
    Path("table.csv").write_text(TABLE.replace("模型", "a"))
    shutil.copy("old.json", "results.json")
    for _ in range(2):
        assert run_cli(*RANK_ARGUMENTS, "--report", ".")[0] == 0
        assert run_cli("history", "main.json")[0] == 0
        for suffix in ("html", "md", "csv", "json", "tex"):
            assert run_cli("report", ".", "-o", f"out.{suffix}")[0] == 0


@pytest.mark.parametrize("suffix", ["pdf", "svg"])
def test_library_replaces_only_own_files(tmp_path, suffix):
    (tmp_path / "table.csv").write_text(TABLE.replace("模型", "a"))
    comparison = nb.read_runs(tmp_path / "table.csv", higher_is_better=True).compare()
    for _ in range(2):
        comparison.save_plot(tmp_path / f"ours.{suffix}")
    Figure().savefig(tmp_path / f"user.{suffix}")
    with pytest.raises(FileExistsError, match="`path`"):
        comparison.save_plot(tmp_path / f"user.{suffix}")
    shutil.copy(tmp_path / "main.json", tmp_path / "results.json")
    with pytest.raises(FileExistsError, match=r"results\.json.*`folder`"):
        comparison.save(tmp_path)


def test_pytest_refuses_user_file_before_running(project):
    project.write_module(CLAIM_SOURCE)
    (project.path / "index.html").write_text("user data")
    result = project.run_pytest("--nichebench-report=.")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*index.html*change --nichebench-report*"])
    assert (project.path / "index.html").read_text() == "user data"


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
@pytest.mark.parametrize("arguments", [("history", "main.json"), RANK_ARGUMENTS, ("report", "old.json")])
def test_command_prints_in_any_encoding(run_cli, encoding, arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), encoding))
        assert run_cli(*arguments)[0] == 0
    assert stream.buffer.getvalue()


def test_pytest_summary_prints_in_ascii(project, monkeypatch):
    project.write_module(CLAIM_SOURCE)
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    result = project.spawn_pytest("--nichebench-save=main")
    assert result.ret == 0
    result.stdout.fnmatch_lines([r"tracked*\u03c3*median*"])
