"""Tests that the cache keys cover all of the library's code that can affect a run or a measured value."""

import inspect
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import nichebench as nb
from nichebench.lab.runner import source_digest

PACKAGE_DIRECTORY = Path(nb.__file__).parent
EXEMPT_PATHS = ("__init__.py", "execution")  # they load names and schedule work, and compute no value
PRINT_LOADED_FILES_SCRIPT = """
import sys

import numpy as np
import torch

import nichebench as nb

budget = nb.Budget(steps=2)
x = np.random.default_rng(0).normal(size=(20, 4))
module = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.LayerNorm(3), torch.nn.Linear(3, 1))
nb.run(nb.GA(10, niching=nb.Sharing(5)), nb.BBOB(3, samples=100, hidden=(5, 3)), budget)
nb.run(nb.SGD(), nb.Regression(x, x[:, 0], module=module), budget)
nb.run(nb.HillValley(), nb.Function(lambda x: x @ x, 2, bounds=(-1, 1)), budget)

for name, loaded_module in list(sys.modules.items()):
    if name.partition(".")[0] == "nichebench":
        print(loaded_module.__file__)
"""


def to_relative_paths(files):
    return {Path(file).relative_to(PACKAGE_DIRECTORY) for file in files}


def compute_uncached_digests():
    return {
        "run": source_digest.compute_run_source_digest.__wrapped__(),
        "value": source_digest.compute_value_source_digest.__wrapped__(),
    }


def list_changed_digests(original_digests):
    return [name for name, digest in compute_uncached_digests().items() if digest != original_digests[name]]


@pytest.fixture
def package_copy(tmp_path, monkeypatch):
    """Return a temporary copy of the package, from which the digests are computed."""
    directory = tmp_path / "nichebench"
    shutil.copytree(PACKAGE_DIRECTORY, directory, ignore=shutil.ignore_patterns("__pycache__", "tests"))
    monkeypatch.setattr(source_digest, "PACKAGE_DIRECTORY", directory)
    return directory


def test_run_digest_covers_every_module_that_runs_load():
    command = [sys.executable, "-c", PRINT_LOADED_FILES_SCRIPT]
    output = subprocess.check_output(command, cwd=PACKAGE_DIRECTORY.parent, text=True)
    loaded_paths = to_relative_paths(output.splitlines())
    for backend in ("numba", "torch"):
        assert any(path.is_relative_to(f"lab/backends/{backend}") for path in loaded_paths)
    uncovered_paths = loaded_paths - to_relative_paths(source_digest.find_run_source_files())
    assert [path for path in uncovered_paths if path.parts[0] not in EXEMPT_PATHS] == []


def test_every_public_measure_is_in_value_digest_only():
    classes = [value for name in nb.__all__ if inspect.isclass(value := getattr(nb, name))]
    measure_files = {Path(inspect.getfile(cls)) for cls in classes if issubclass(cls, nb.Measure)}
    assert measure_files <= source_digest.find_value_source_files()
    assert not measure_files & source_digest.find_run_source_files()


def test_digests_are_independent_of_installation_directory(request):
    original_digests = compute_uncached_digests()
    request.getfixturevalue("package_copy")
    assert list_changed_digests(original_digests) == []


@pytest.mark.parametrize(
    ("relative_path", "expected_changes"),
    [
        ("validation.py", ["run"]),
        ("core/new_module.py", ["run"]),
        ("lab/new_module.py", ["run"]),
        ("lab/new_package/nested/measures.py", ["run"]),
        ("lab/backends/numba/__init__.pyi", ["run"]),
        ("lab/experiment.py", ["run", "value"]),
        ("lab/measures/base.py", ["value"]),
        ("lab/measures/nested/new_module.py", ["value"]),
        ("lab/optima.py", []),
        ("report/new_module.py", []),
    ],
)
def test_source_edit_changes_only_dependent_digests(package_copy, relative_path, expected_changes):
    original_digests = compute_uncached_digests()
    path = package_copy / relative_path
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write("\n")
    assert list_changed_digests(original_digests) == expected_changes


def test_moving_module_to_another_package_changes_run_digest(package_copy):
    for name in ("new_package_a", "new_package_b"):
        (package_copy / "lab" / name).mkdir()
    path = package_copy / "lab/new_package_a/module.py"
    path.touch()
    original_digests = compute_uncached_digests()
    path.rename(package_copy / "lab/new_package_b/module.py")
    assert list_changed_digests(original_digests) == ["run"]
