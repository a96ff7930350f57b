"""Loads and validates the expected.toml and paper.toml beside the collected tests."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from ..core.exceptions import ResultsError
from . import expectations, marker, paper_file
from .case_ids import get_case_id
from .collection import Collection
from .expectations import Entry, EntryKey, Expectation
from .selector_checks import check_entries, check_marker_patterns

if TYPE_CHECKING:
    from ..storage.schema import Paper, StoredFinding


class Catalog:
    """The metadata of every directory that has a collected claim or exhibit.

    Attributes:
        stored_findings: The findings in the results that the papers name, by node id. Only the quick profile has them.
        errors: A message for each invalid file, entry or marker pattern, with the module to report it for.
    """

    def __init__(self, collection: Collection, config: pytest.Config) -> None:
        self._collection = collection
        self._config = config
        self._entries_by_directory: dict[Path, dict[EntryKey, list[Entry]]] = {}
        self._loaded_result_paths: set[Path] = set()
        self.papers: list[Paper] = []
        self.stored_findings: dict[str, StoredFinding] = {}
        self.errors: list[tuple[pytest.Module, str]] = []
        for module in collection.modules.values():
            items = list(collection.iterate_items(module))
            if any(map(marker.is_claim_or_exhibit, items)):
                self.errors += [(module, error) for error in self._load_directory(module.path.parent)]
                self.errors += [(module, error) for error in check_marker_patterns(collection, items)]

    def find_expectation(self, item: pytest.Item, profile: str) -> Expectation | None:
        entries = self._entries_by_directory.get(item.path.parent, {}).get(expectations.get_entry_key(item), [])
        return expectations.find_expectation(entries, get_case_id(item), profile)

    def _load_directory(self, directory: Path) -> Iterator[str]:
        """Load the directory's files, unless they are loaded already, and yield their errors."""
        if directory in self._entries_by_directory:
            return
        path = directory / expectations.FILE_NAME
        self._entries_by_directory[directory] = {}
        try:
            self._entries_by_directory[directory] = expectations.load_entries(path)
            self._load_paper(directory / paper_file.FILE_NAME)
        except ValueError as error:
            yield str(error)
        for key, entries in self._entries_by_directory[directory].items():
            for message in check_entries(self._collection, directory, key, entries):
                yield expectations.format_entry_error(path, key, message)

    def _load_paper(self, path: Path) -> None:
        if not (table := expectations.read_toml(path)):
            return
        self.papers.append(paper_file.parse_paper(path, table))
        if "results" in table and self._config.option.nichebench_budget == "quick":
            try:
                self._load_stored_findings((path.parent / table["results"]).resolve())
            except ResultsError as error:
                raise ValueError(f"results in {path}: {error}") from None

    def _load_stored_findings(self, path: Path) -> None:
        if path not in self._loaded_result_paths:
            self._loaded_result_paths.add(path)
            module_nodeids = [module.nodeid for module in self._collection.modules.values()]
            self.stored_findings |= paper_file.load_stored_findings(path, module_nodeids, self._config.rootpath)
