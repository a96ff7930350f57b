from pathlib import Path

import pytest

import nichebench as nb

from .sun2024.arms import Thesis
from .wang2019.arms import Study


def pytest_addoption(parser):
    group = parser.getgroup("nichebench")
    group.addoption("--nichebench-full-mnist", action="store_true", help="download all 70,000 digits from OpenML")
    group.addoption("--nichebench-mnist-folder", metavar="DIR", help="read them from MNIST's four IDX files instead")
    group.addoption("--nichebench-full-grid", action="store_true", help="draw every strategy at all 16 MNIST settings")


def pytest_configure(config):
    config.addinivalue_line("markers", "scale(name): the thesis's scale in the quick profile; the default is small")
    try:
        digits = load_full_mnist(config)
    except (OSError, ValueError) as error:
        raise pytest.UsageError(f"--nichebench-mnist-folder: {error}") from None
    config.option.nichebench_full_mnist = bool(digits)  # the report's commands then ask for the same digits


def pytest_report_header(config):
    if digits := load_full_mnist(config):
        return f"Wang 2019: {digits.label}"
    return (
        f"Wang 2019: {nb.MNIST().label}; for all 70,000, add --nichebench-full-mnist or --nichebench-mnist-folder=DIR"
    )


def load_full_mnist(config):
    if folder := config.getoption("nichebench_mnist_folder", None):
        return nb.MNIST(folder=config.invocation_params.dir / Path(folder).expanduser())
    return nb.MNIST(full=True) if config.getoption("nichebench_full_mnist", False) else None


@pytest.fixture
def claim_or_exhibit(request):
    """The test's `claim` or `exhibit`: it knows the profile, and records each reduction for the report."""
    return request.getfixturevalue("exhibit" if "exhibit" in request.fixturenames else "claim")


@pytest.fixture
def thesis(claim_or_exhibit, request):
    marker = request.node.get_closest_marker("scale")
    return Thesis(claim_or_exhibit.budget, claim_or_exhibit.setting, marker.args[0] if marker else "small")


@pytest.fixture
def study(claim_or_exhibit, pytestconfig):
    return Study(claim_or_exhibit.setting, load_full_mnist(pytestconfig))
