"""Records the tests that pytest collected before -k, --lf or a node id filtered them, and the paths that it ignored."""

import os
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from . import marker

if TYPE_CHECKING:
    from ..storage.schema import Scope


def get_nodeid(item: pytest.Item) -> str:
    """Return the node id without the group suffix that xdist may add."""
    return f"{item.parent.nodeid}::{item.name}" if item.parent else item.nodeid


def get_parent_nodeid(node: Any) -> str:
    return getattr(node.parent, "nodeid", "")


def get_base_name(node: Any) -> str:
    """Return the node's name without its case id."""
    return getattr(node, "originalname", node.name)


class Collection:
    """A pytest plugin that records the unfiltered collection tree."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._ignored_paths: list[Path] = []
        self.children: dict[str, list[Any]] = {}  # of each module and class, by node id
        self.modules: dict[Path, pytest.Module] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_ignore_collect(self, collection_path: Path) -> Generator[None, bool | None, bool | None]:
        if is_ignored := (yield):
            self._ignored_paths.append(collection_path)
        return is_ignored

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """Record the collector's children before --lf filters them. A file that --lf skips has no children."""
        report = yield
        if isinstance(collector, pytest.Module | pytest.Class) and report.result:
            self.children[collector.nodeid] = list(report.result)
            if isinstance(collector, pytest.Module):
                self.modules[collector.path] = collector
        elif isinstance(collector, pytest.Module) and report.passed and getattr(self._config.option, "lf", False):
            self._ignored_paths.append(collector.path)
        return report

    def list_claims(self) -> list[pytest.Item]:
        return [child for children in self.children.values() for child in children if marker.is_claim(child)]

    def list_cases(self, item: pytest.Item) -> list[pytest.Item]:
        """Return all cases of the test function of `item`."""
        siblings = self.children.get(get_parent_nodeid(item), [item])
        return [sibling for sibling in siblings if get_base_name(sibling) == get_base_name(item)]

    def iterate_items(self, node: Any) -> Iterator[pytest.Item]:
        """Yield the items under a module or a class, at any depth."""
        for child in self.children.get(node.nodeid, []):
            if isinstance(child, pytest.Item):
                yield child
            else:
                yield from self.iterate_items(child)

    def is_fully_collected(self, node: Any) -> bool:
        children = self.children.get(node.nodeid)
        return children is not None and all(
            isinstance(child, pytest.Item) or self.is_fully_collected(child) for child in children
        )

    def build_scope(self, session: pytest.Session) -> "Scope":
        """Return the paths that pytest was given, with the claims that it deselected and the paths that it ignored."""
        from ..storage.schema import Scope

        working_directory = self._config.invocation_params.dir
        arguments = [argument.partition("::") for argument in self._config.args]
        paths = [self._to_relative(working_directory / file) + separator + name for file, separator, name in arguments]
        deselected = set(map(get_nodeid, self.list_claims())) - set(map(get_nodeid, session.items))
        ignored = {
            self._to_relative(path) for path in self._ignored_paths if not path.name.startswith((".", "__pycache__"))
        }
        return Scope(paths, sorted(deselected | ignored))

    def _to_relative(self, path: Path) -> str:
        return Path(os.path.relpath(path, self._config.rootpath)).as_posix()
