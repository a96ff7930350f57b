"""Writes a pilot's expectations to expected.toml, preserving its comments and the entries of other tests."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..core.atomic_files import write_atomically
from ..storage.schema import Case
from .expectations import EntryKey, Expectation, find_expectation, load_entries
from .options import PROFILES
from .payload import PilotTarget

ProfilesByCase = Mapping[str, Sequence[str]]  # every case id of one test, with the profiles that run it
ExpectationTable = dict[tuple[str, str], Expectation]  # by case id and profile
_ALL_PROFILES = ""  # the profile of an entry that has no `profile` key


class _Update(NamedTuple):
    """A pilot's result for one test."""

    profiles_by_case: ProfilesByCase
    expectations: ExpectationTable


def write_expectations(piloted_cases: Sequence[tuple[Case, PilotTarget]], profile: str) -> Iterator[str]:
    """Update the files that `piloted_cases` belong to, and yield a summary line for each."""
    updates_by_path: dict[str, dict[EntryKey, _Update]] = defaultdict(dict)
    for case, target in sorted(piloted_cases, key=lambda pair: (pair[1].key[0], pair[0].line)):
        update = updates_by_path[target.path].setdefault(target.key, _Update(target.profiles_by_case, {}))
        update.expectations[case.name, profile] = Expectation(tuple(case.expect), case.reason)
    for path, updates in updates_by_path.items():
        text, change_count = _apply_updates(Path(path), updates)
        if change_count:
            write_atomically(Path(path), text.encode())
        yield f"expectations: {change_count} changed in {path}"


def _apply_updates(path: Path, updates: Mapping[EntryKey, _Update]) -> tuple[str, int]:
    """Return the file's new text and the number of changed expectations. An unchanged one keeps its reason."""
    import tomlkit

    document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
    old_entries = load_entries(path)
    change_count = 0
    for key, update in updates.items():
        old_table = {
            (case_id, profile): find_expectation(old_entries.get(key, []), case_id, profile) or Expectation()
            for case_id, profiles in update.profiles_by_case.items()
            for profile in profiles
        }
        changes = {
            slot: expectation
            for slot, expectation in update.expectations.items()
            if set(expectation.verdicts) != set(old_table[slot].verdicts)
        }
        if not changes:
            continue
        change_count += len(changes)
        parent: Any = document
        for name in key[:-1]:
            parent = parent.setdefault(name, tomlkit.table(is_super_table=True))
        if entries := list(_build_entries(update.profiles_by_case, old_table | changes)):
            parent[key[-1]] = entries
        else:
            del parent[key[-1]]
    # tomlkit leaves no empty line after the entries that it replaces.
    return re.sub(r"(?m)^(reason = .*\n)(?=\[\[)", r"\1\n", tomlkit.dumps(document)), change_count


def _build_entries(profiles_by_case: ProfilesByCase, table: ExpectationTable) -> Iterator[dict[str, Any]]:
    """Yield a TOML table for each group of cases. Those that apply to all profiles come first."""
    groups = _group_cases(profiles_by_case, table)
    for profile, expectation in sorted(groups, key=lambda group: (_ALL_PROFILES, *PROFILES).index(group[0])):
        patterns = list(map(glob.escape, groups[profile, expectation]))
        case_count = sum(profile in (_ALL_PROFILES, *profiles) for profiles in profiles_by_case.values())
        entry: dict[str, Any] = {}
        if len(patterns) != case_count:
            joined = " ".join(patterns)
            entry["cases"] = joined if joined.split() == patterns else patterns
        if profile != _ALL_PROFILES:
            entry["profile"] = profile
        verdicts, reason = expectation
        yield entry | {"expect": verdicts[0] if len(verdicts) == 1 else list(verdicts), "reason": reason}


def _group_cases(profiles_by_case: ProfilesByCase, table: ExpectationTable) -> dict[tuple[str, Expectation], list[str]]:
    """Return the case ids by profile and expectation, omitting those that expect the default verdict."""
    groups: dict[tuple[str, Expectation], list[str]] = defaultdict(list)
    for case_id, profiles in profiles_by_case.items():
        by_profile = {profile: table[case_id, profile] for profile in profiles}
        if len(profiles) == len(PROFILES) and len(set(by_profile.values())) == 1:
            by_profile = {_ALL_PROFILES: by_profile[PROFILES[0]]}
        for profile, expectation in by_profile.items():
            if expectation.verdicts != Expectation().verdicts:
                groups[profile, expectation].append(case_id)
    return groups
