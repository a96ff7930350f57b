"""Checkpoint files, from which an interrupted run resumes with bit-identical results."""

import hashlib
import io
import json
import pickle
import time
from os import PathLike
from pathlib import Path

import cloudpickle
import numpy as np

from ...core.atomic_files import write_atomically
from ...execution.identity import compute_digest, compute_identity, get_library_versions
from ..algorithms.evaluation_log import EvaluationLog
from ..algorithms.objective import Objective
from .history import History
from .source_digest import compute_run_source_digest
from .task_check import find_changed_loss

MAGIC = b"nichebench checkpoint "
VERSION_KEY = "version of nichebench or of a numerical library"
MIN_SAVE_INTERVAL_SECONDS = 1.0
MAX_SAVE_TIME_FRACTION = 0.02  # of the run's wall time
METERED_LOG_COUNT = 4
UNMETERED_LOG_COUNT = 1  # a network's vectors are large, and each loss covers all of its samples


class Checkpoint:
    """One run's checkpoint file: a line with the checksum of the rest, a line with the run's `key`, and a pickle.

    Both lines are verified first, so neither a corrupt file nor another run's is ever unpickled.
    """

    def __init__(self, path: str | PathLike[str], key: dict[str, str], objective: Objective, maximize: bool) -> None:
        self._path = Path(path)
        self._key = key
        self._objective = objective
        self._sign = -1 if maximize else 1
        self._next_save_time = 0.0
        log_count = METERED_LOG_COUNT if objective.problem.is_metered else UNMETERED_LOG_COUNT
        objective.evaluation_log = EvaluationLog(log_count)

    def restore_state(self) -> tuple[History, np.random.Generator] | None:
        """Return the saved history and generator, and restore the budget counts. Return None if there is no file."""
        if not self._path.exists():
            return None
        objective = self._objective
        history, rng, evaluation_log = _Unpickler(self._read_verified_pickle(), objective).load()
        if changed_losses := find_changed_loss(evaluation_log.list_evaluations(), objective):
            recorded, current = (self._sign * loss for loss in changed_losses)
            raise ValueError(
                f"the task has changed since the checkpoint {self._path} was written: a vector that it scored "
                f"{recorded!r} now scores {current!r}. Restore its data files, globals and environment variables, "
                "or choose another path"
            )
        objective.evaluation_log = evaluation_log
        objective.budget_counter.by_sample, objective.budget_counter.by_batch = history.traversal_counts[-1]
        return history, rng

    def save_state(self, history: History, rng: np.random.Generator) -> None:
        """Write the file atomically, and schedule the next periodic save."""
        start_time = time.monotonic()
        objective = self._objective
        if not (objective.problem.is_metered or objective.problem.is_noisy) and len(history.state.population):
            objective.for_the_record(history.state.population[:1])  # training and batches log no evaluation
        buffer = io.BytesIO()
        buffer.write(json.dumps(self._key).encode() + b"\n")
        try:
            _Pickler(buffer).dump((history, rng, objective.evaluation_log))
        except (TypeError, pickle.PicklingError) as error:
            raise ValueError(f"checkpoint needs an algorithm whose state can be pickled: {error}") from None
        body = buffer.getvalue()
        write_atomically(self._path, _create_header(body) + b"\n" + body)
        save_seconds = time.monotonic() - start_time
        self._next_save_time = start_time + max(MIN_SAVE_INTERVAL_SECONDS, save_seconds / MAX_SAVE_TIME_FRACTION)

    def save_state_if_due(self, history: History, rng: np.random.Generator) -> None:
        if time.monotonic() >= self._next_save_time:
            self.save_state(history, rng)

    def _read_verified_pickle(self) -> bytes:
        header, _, body = self._path.read_bytes().partition(b"\n")
        if not header.startswith(MAGIC):
            raise ValueError(
                f"{self._path} is not a checkpoint, or its header is corrupt. It will not be overwritten: "
                "choose another path"
            )
        if header != _create_header(body):
            raise ValueError(
                f"the checkpoint {self._path} does not match its checksum, so it is corrupt, truncated, or in another "
                "version's format: delete it, or choose another path"
            )
        key_line, _, pickled_state = body.partition(b"\n")
        saved_key = json.loads(key_line)
        if changed_names := [name for name, digest in self._key.items() if saved_key.get(name) != digest]:
            if VERSION_KEY in changed_names:  # every other digest depends on the version
                changed_names = [VERSION_KEY]
            raise ValueError(
                f"the checkpoint {self._path} belongs to another {' and '.join(changed_names)}: "
                "delete it, or choose another path"
            )
        return pickled_state


def compute_checkpoint_key(**run_arguments: object) -> dict[str, str]:
    """Return a digest of each of a run's arguments, by name, and one of the library's source and dependencies.

    A user's object that cannot be hashed, such as one that holds a lock, contributes only its name and its primitive
    attributes.
    """
    key = {VERSION_KEY: compute_digest((compute_run_source_digest(), get_library_versions()))}
    for name, argument in run_arguments.items():
        identity = compute_identity(argument)
        key[name] = compute_digest((identity.text, [_try_hash(value) for value in identity.user_objects]))
    return key


def _create_header(body: bytes) -> bytes:
    return MAGIC + hashlib.sha256(body).hexdigest().encode()


def _try_hash(value: object) -> str | None:
    from ...execution.hashing import hash_by_value

    try:
        return hash_by_value(value)
    except Exception:  # pickling can raise any exception type
        return None


class _Pickler(cloudpickle.Pickler):
    """Writes a reference in place of the objective, which an algorithm's state may hold."""

    def persistent_id(self, value: object) -> str | None:
        return "objective" if isinstance(value, Objective) else None


class _Unpickler(pickle.Unpickler):
    """Resolves references to the resumed run's objective, which tracks the remaining budget."""

    def __init__(self, content: bytes, objective: Objective) -> None:
        super().__init__(io.BytesIO(content))
        self._objective = objective

    def persistent_load(self, _: object) -> Objective:
        return self._objective
