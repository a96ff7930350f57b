"""The cache keys of an arm's runs and of its extracted values."""

import sys
from importlib import metadata
from typing import NamedTuple

from ..core.arm import BaseArm
from ..core.experiment import Identity
from .identity import compute_digest
from .input_files import compute_files_digest
from .programs import Program

RECORD_FORMAT = 4  # of the cache's entries


class KeyPrefix(NamedTuple):
    digest: str
    has_user_code: bool

    def compute_key(self, seed: int) -> str:
        return compute_digest((self.digest, int(seed)))


class ArmKeys(NamedTuple):
    """A prefix is None where nothing may be cached."""

    runs: KeyPrefix | None = None
    values: KeyPrefix | None = None
    hashing_error: str = ""  # set if the arm has a version, and still cannot be cached

    @property
    def is_built_in(self) -> bool:
        """Whether no user code takes part in the arm's runs."""
        return self.runs is not None and not self.runs.has_user_code


def compute_keys(arm: BaseArm) -> ArmKeys:
    """Return the keys for the current state of the arm's objects, which may change from test to test.

    Raises:
        ValueError: If a pattern in the arm's `depends_on` matches no file.
    """
    runs, files_digest = None, compute_files_digest(arm.depends_on)
    try:
        runs = _compute_prefix(arm, arm.experiment.identify(), files_digest)
        metric = runs and _compute_prefix(arm, arm.extractor.identify(), files_digest)
    except Exception as error:  # pickling can raise any exception
        return ArmKeys(runs, hashing_error=f"{error.args[0] if error.args else type(error).__name__!s:.200}")
    if not (runs and metric):
        return ArmKeys(runs)
    has_user_code = runs.has_user_code or metric.has_user_code
    if has_user_code and not arm.depends_on:  # only runs are revalidated, so their values are extracted again
        return ArmKeys(runs)
    return ArmKeys(runs, KeyPrefix(compute_digest((runs.digest, metric.digest)), has_user_code))


def _compute_prefix(arm: BaseArm, identity: Identity | None, files_digest: str) -> KeyPrefix | None:
    """User code is cached only if its arm asks for that, with a version or with `depends_on`. A program always is."""
    if identity is None:
        return None
    if arm.version is None and not arm.depends_on and not all(isinstance(o, Program) for o in identity.user_objects):
        return None
    components = [identity.text, RECORD_FORMAT]
    if identity.user_objects:
        from .hashing import hash_by_value

        components += [hash_by_value(identity.user_objects), arm.name, arm.version, files_digest]
        components += [sys.version_info[:2], metadata.version("nichebench")]
    return KeyPrefix(compute_digest(components), bool(identity.user_objects))
