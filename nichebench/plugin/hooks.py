"""The stateful hooks of a pytest run. Workers attach payloads to test reports; only the controller writes results."""

from typing import TYPE_CHECKING, Any

import pytest

from . import marker, options, order
from .failures import AnyReport
from .state import get_run_state

if TYPE_CHECKING:
    from .session import ControllerSession


class RunHooks:
    """A pytest plugin. It has no properties, since pytest 8.2 reads every attribute of a plugin to find fixtures."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._state = get_run_state(config)
        self._session: ControllerSession | None = None
        self._failed_reports: list[AnyReport] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if self._state.is_worker:
            return
        if options.is_gating(self._config):
            self._ensure_session().gate_controller.load_baselines()
        self._state.connect_executor()

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        is_work_stealing = self._config.option.dist == "worksteal"
        node.workerinput["nichebench_run_id"] = self._state.run_id
        node.workerinput["nichebench_queue_count"] = node.workerinput["workercount"] if is_work_stealing else 1

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if self._state.verification:
            self._state.verification.select_claims(items)
        elif any(map(marker.is_claim_or_exhibit, items)):
            self._load_catalog()
            self._deselect_by_profile(items)
            queue_count = getattr(self._config, "workerinput", {}).get("nichebench_queue_count", 1)
            items[:] = order.sort_items(items, queue_count, self._load_costs())

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._failed_reports.append(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._failed_reports.append(report)
        if not self._state.is_worker and (self._session or hasattr(report, "nichebench")):
            self._ensure_session().add_report(report)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._session:
            self._session.finish(session)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._session:
            self._session.print_summary(terminalreporter)
        elif self._state.excluded_items and not self._state.is_worker and not self._config.option.collectonly:
            terminalreporter.line("nichebench: these cases run only with --nichebench-budget=paper")

    def pytest_unconfigure(self) -> None:
        if self._session:
            self._session.close()

    def _ensure_session(self) -> "ControllerSession":
        if self._session is None:
            from .session import ControllerSession

            self._state.handle_sigterm()
            scratch_directory = self._state.ensure_scratch_directory()
            self._session = ControllerSession(self._config, scratch_directory, self._failed_reports)
        return self._session

    def _load_catalog(self) -> None:
        from .catalog import Catalog

        self._state.catalog = Catalog(self._state.collection, self._config)
        for module, error in self._state.catalog.errors:
            self._config.hook.pytest_collectreport(report=pytest.CollectReport(module.nodeid, "failed", error, []))

    def _deselect_by_profile(self, items: list[pytest.Item]) -> None:
        profile = self._config.option.nichebench_budget
        self._state.excluded_items = [
            item for item in items if marker.is_claim(item) and not marker.is_in_profile(item, profile)
        ]
        if excluded := set(self._state.excluded_items):
            self._config.hook.pytest_deselected(items=self._state.excluded_items)
            items[:] = [item for item in items if item not in excluded]

    def _load_costs(self) -> dict[str, float]:
        from . import durations

        try:
            return durations.load_costs(self._config)
        except ValueError:  # the controller reports it
            return {}
