"""Parses a directory's paper.toml, and loads the stored results that it names."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..storage.schema import Paper, StoredFinding

FILE_NAME = "paper.toml"


def parse_paper(path: Path, table: dict[str, Any]) -> "Paper":
    """Convert the root `table` of the file at `path`. Raise a ValueError if it is invalid."""
    import msgspec

    from ..storage.schema import Paper

    keys = (*Paper.__struct_fields__, "results")
    try:
        if unknown_keys := table.keys() - keys:
            raise ValueError(f"its keys are {', '.join(keys)}, not {min(unknown_keys)}")
        if not isinstance(table.get("results", ""), str):
            raise ValueError(f"results must be the path of a file or a directory, not {table['results']!r}")
        return msgspec.convert(table, Paper)
    except (ValueError, msgspec.ValidationError) as error:
        raise ValueError(f"cannot read {path}: {error}") from None


def load_stored_findings(path: Path, module_nodeids: Sequence[str], rootpath: Path) -> "dict[str, StoredFinding]":
    """Return the findings in the results at `path`, by their node ids under the current `rootpath`."""
    from ..report.findings import summarize_findings
    from ..storage import merging, node_ids, results_file

    stored_findings = summarize_findings(merging.merge_results(results_file.load_all_results(path)))
    roots = node_ids.find_root_mapping(stored_findings, module_nodeids, node_ids.build_file_predicate(rootpath))
    return {roots.to_current(nodeid): finding for nodeid, finding in stored_findings.items()}
