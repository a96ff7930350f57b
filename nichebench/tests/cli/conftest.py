import pytest

from nichebench.cli import main


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    """Return a function that runs the CLI in `tmp_path` and returns (exit code, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        with pytest.raises(SystemExit) as exit_info:
            main(list(arguments))
        return exit_info.value.code, *capsys.readouterr()

    return invoke
