"""Build and install the package, and reproduce a claim outside the checkout."""

import json
import shutil
import site
import subprocess
import sys
import venv
import zipfile

import pytest


def check_reproduce(environment, working_directory, selection):
    """Assert that `nichebench reproduce` and `results` work in a directory with unrelated pytest configuration."""
    working_directory.mkdir()
    (working_directory / "conftest.py").write_text("raise SystemExit('the claims must not load this conftest.py')")
    (working_directory / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option")
    subprocess.run([environment / "bin/nichebench", "reproduce", "-k", selection], cwd=working_directory, check=True)
    cases = json.loads((working_directory / "reports/latest/results.json").read_text())["claims"]
    assert cases[0]["verdict"] == "supported"
    assert cases[0]["command"].startswith("nichebench reproduce 'claims/sun2024/")
    assert list((working_directory / ".nichebench/cache").rglob("*.npz"))
    subprocess.run([environment / "bin/nichebench", "results", "--no-open"], cwd=working_directory, check=True)
    assert "in the paper profile" in (working_directory / "reports/latest/paper.html").read_text(encoding="utf-8")


@pytest.fixture
def wheel(tmp_path, pytestconfig):
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(command, cwd=pytestconfig.rootpath, check=True)
    return next(tmp_path.glob("*.whl"))


def test_wheel_reproduces_claims_outside_checkout(wheel, tmp_path):
    names = zipfile.ZipFile(wheel).namelist()
    assert {"nichebench/py.typed", "nichebench/report/templates/draw.js", "nichebench/claims/conftest.py"} <= set(names)
    assert not [name for name in names if "/tests/" in name or not name.startswith("nichebench")]
    venv.create(environment := tmp_path / "env")
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    subprocess.run([*pip, "install", "-q", "--no-deps", "--no-index", wheel], check=True)
    # Reuse this environment's dependencies. A path entry does not activate its editable install.
    (next(environment.glob("lib/*/site-packages")) / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    check_reproduce(environment, tmp_path / "working_directory", "sgd_learns_most_functions and F13")


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_clean_install_reproduces_claims(source, wheel, tmp_path, pytestconfig):
    if source == "git" and not (shutil.which("git") and (pytestconfig.rootpath / ".git").exists()):
        pytest.skip("needs a git checkout")
    venv.create(environment := tmp_path / "env", with_pip=True)
    requirement = wheel if source == "wheel" else f"git+{pytestconfig.rootpath.as_uri()}"
    subprocess.run([environment / "bin/pip", "install", "-q", requirement], check=True)
    check_reproduce(environment, tmp_path / "working_directory", "layer_crossover")
