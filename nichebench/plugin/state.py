"""The state that the hooks and fixtures of one pytest process share. It is stored in `config.stash`."""

import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from .collection import Collection

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from .catalog import Catalog
    from .verification import Verification

# Keys in `item.stash` of the test's fixtures. Their values are None after teardown.
CLAIM_KEY = pytest.StashKey[Any]()
EXHIBIT_KEY = pytest.StashKey[Any]()
_STATE_KEY = pytest.StashKey["RunState"]()


class RunState:
    """The state of one pytest run in one process.

    Attributes:
        is_worker: Whether this process is an xdist worker.
        run_id: Is the same in all processes of the run, and names their scratch directory.
        catalog: Is set at collection, if a selected test uses one of the fixtures.
        excluded_items: The claims that the profile deselected.
        is_plan_sent: Whether this process has sent the list of planned cases to the controller.
        verification: Is set by `--nichebench-verify`.
    """

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._executor: Executor | None = None
        self.is_worker = hasattr(config, "workerinput")
        self.run_id: str = getattr(config, "workerinput", {}).get("nichebench_run_id") or os.urandom(8).hex()
        self.collection = Collection(config)
        self.catalog: Catalog | None = None
        self.excluded_items: list[pytest.Item] = []
        self.is_plan_sent = False
        self.verification: Verification | None = None

    def ensure_scratch_directory(self) -> Path:
        """Return the temporary directory that the run's processes share, creating it on first use."""
        import tempfile

        directory = Path(tempfile.gettempdir(), f"nichebench-{self.run_id}")
        directory.mkdir(mode=0o700, exist_ok=True)
        return directory

    def handle_sigterm(self) -> None:
        """Treat SIGTERM as Ctrl-C until pytest exits, unless something else handles it."""
        from ..execution.signals import interrupt_on_sigterm

        exit_stack = contextlib.ExitStack()
        if exit_stack.enter_context(interrupt_on_sigterm()):
            self._config.add_cleanup(exit_stack.close)

    def connect_executor(self) -> "Executor | None":
        """Return the executor of `--nichebench-scheduler`, connecting on first use. Return None without that option."""
        if self._executor is None and (address := self._config.option.nichebench_scheduler):
            from ..execution.remote import connect_dask

            exit_stack = contextlib.ExitStack()
            self._config.add_cleanup(exit_stack.close)
            try:
                self._executor = exit_stack.enter_context(connect_dask(address))
            except ConnectionError as error:
                raise pytest.UsageError(str(error)) from None
        return self._executor


def create_run_state(config: pytest.Config) -> RunState:
    config.stash[_STATE_KEY] = state = RunState(config)
    return state


def get_run_state(config: pytest.Config) -> RunState:
    return config.stash[_STATE_KEY]
