"""The cache directory of compiled code changes with every source file of the kernels."""

import os
import shutil
from pathlib import Path

from nichebench.lab.backends import numba as kernels
from nichebench.lab.backends.numba.codegen.compiler import CACHE_DIRECTORY, compute_cache_directory
from nichebench.lab.backends.numba.training.batches import fill_permutation


def test_cache_directory_depends_on_every_source_file(tmp_path):
    package = tmp_path / "numba"
    shutil.copytree(Path(kernels.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    assert compute_cache_directory(package) == CACHE_DIRECTORY

    nested_module = package / "mlp/new/deeper/module.py"
    nested_module.parent.mkdir(parents=True)
    nested_module.touch()
    source_files = [Path(root, name) for root, _, names in os.walk(package) for name in names if name.endswith(".py")]
    assert {package / "__init__.py", package / "codegen/compiler.py", nested_module} <= set(source_files)

    previous_directories = {CACHE_DIRECTORY}
    for source_file in source_files:
        with source_file.open("a") as file:
            file.write("# edited\n")
        directory = compute_cache_directory(package)
        assert directory not in previous_directories, source_file
        previous_directories.add(directory)


def test_kernels_are_cached_in_the_cache_directory():
    assert Path(fill_permutation.stats.cache_path).is_relative_to(CACHE_DIRECTORY)
