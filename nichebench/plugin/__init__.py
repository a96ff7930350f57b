"""The pytest plugin's entry point. It loads in every pytest run, so heavy imports are deferred until a claim is met."""

import os
import sys
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

from . import marker, options
from .failures import find_failure_location
from .hooks import RunHooks
from .state import CLAIM_KEY, EXHIBIT_KEY, create_run_state, get_run_state

if TYPE_CHECKING:
    from .claim_fixture import ClaimFixture
    from .exhibit_fixture import ExhibitFixture


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_options(parser)


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    """Disable xdist for a verification, whose rounds need a single test loop."""
    if options.is_verifying(config):
        config.option.numprocesses = 0
        config.option.dist = "no"
        config.option.distload = False
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", marker.HELP)
    options.validate_options(config)
    state = create_run_state(config)
    config.pluginmanager.register(state.collection, "nichebench-collection")
    if options.is_verifying(config):
        from .verification import Verification

        state.verification = Verification(config, state.ensure_scratch_directory)
        config.pluginmanager.register(state.verification, "nichebench-verification")
    config.pluginmanager.register(RunHooks(config), "nichebench-hooks")
    if not state.is_worker:  # a worker must send the original report
        config.pluginmanager.register(_JUnitRedaction(), "nichebench-junit-redaction")


class _JUnitRedaction:
    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, None, None]:
        """Redact `report` while JUnit XML records it. The terminal prints failures later, from the restored report."""
        overrides = getattr(report, "nichebench_overrides", {})
        originals = {name: getattr(report, name) for name in overrides}
        vars(report).update(overrides)
        try:
            return (yield)
        finally:
            vars(report).update(originals)

    pytest_collectreport = pytest_runtest_logreport


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> Generator[None, int, int]:
    """Cap xdist's default worker count, which ignores a container's CPU limit. A count that the user set is kept."""
    from xdist import plugin

    from ..execution import resources

    worker_count = yield
    if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ or worker_count != plugin.pytest_xdist_auto_num_workers(config):
        return worker_count
    return min(worker_count, resources.get_core_count())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    is_gating = options.is_gating(item.config)
    has_fixture = marker.is_claim_or_exhibit(item) or CLAIM_KEY in item.stash or EXHIBIT_KEY in item.stash
    if call.excinfo and (has_fixture or (report.failed and (is_gating or get_run_state(item.config).catalog))):
        from .stored_failure import attach_stored_failure

        attach_stored_failure(report, call.excinfo.value, item.config.rootpath, for_junit=has_fixture)
    if options.is_verifying(item.config):
        return report
    if marker.is_claim(item) or CLAIM_KEY in item.stash or EXHIBIT_KEY in item.stash or is_gating:
        from .payload_builder import attach_payload

        attach_payload(item, call, report)
    if report.failed:
        report.nichebench_location = find_failure_location(item, call)  # type: ignore[attr-defined]
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    may_define_arms = "nichebench.arm" in sys.modules
    if report.failed and (call := getattr(report, "call", None)) and call.excinfo:
        from .stored_failure import attach_stored_failure

        attach_stored_failure(report, call.excinfo.value, collector.config.rootpath, for_junit=may_define_arms)
    return report


@pytest.fixture
def claim(request: pytest.FixtureRequest) -> Iterator["ClaimFixture"]:
    """Decide one comparison (lower, higher, not_lower, equivalent or reproduces), or track one arm."""
    from .claim_fixture import ClaimFixture
    from .fixture_base import open_sampler

    with open_sampler(request.config) as sampler:
        request.node.stash[CLAIM_KEY] = fixture = ClaimFixture(request.node, sampler)
        yield fixture


@pytest.fixture
def exhibit(request: pytest.FixtureRequest) -> Iterator["ExhibitFixture"]:
    """Add a figure or a table, built from runs, to the report."""
    from .exhibit_fixture import ExhibitFixture
    from .fixture_base import open_sampler

    with open_sampler(request.config) as sampler:
        request.node.stash[EXHIBIT_KEY] = fixture = ExhibitFixture(request.node, sampler)
        yield fixture
