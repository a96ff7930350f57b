"""One arm of a baseline in the domain model, and its conversions to the stored forms."""

from dataclasses import dataclass, replace

import msgspec

from ..core.sample import Sample
from .conversion import list_task_arms, to_gate_sample, to_stored_arm
from .history import HistoryEntry
from .schema import BaselineSnapshot, Case, Provenance, StoredArm


@dataclass(frozen=True, eq=False)
class BaselineEntry:
    """The samples that one arm on one task is compared with. Entries are hashed by identity.

    Attributes:
        latest: The sample that was saved last.
        accepted: The accepted sample, or None if that is `latest`.
        accepted_since: The date and the commit at which `accepted` was saved, if they are known.
    """

    latest: Sample
    accepted: Sample | None = None
    accepted_since: str = ""

    @property
    def samples(self) -> list[Sample]:
        """The latest sample, followed by the accepted one if that is another."""
        return [self.latest] if self.accepted is None else [self.latest, self.accepted]

    @classmethod
    def from_stored_arm(cls, arm: StoredArm) -> "BaselineEntry":
        """Return the entry of a stored arm on one task."""
        latest, snapshot = to_gate_sample(arm), arm.accepted
        if snapshot is None:
            return cls(latest)
        accepted = replace(
            latest, values=snapshot.values, first_seed=snapshot.first_seed, seed_labels=tuple(snapshot.seeds)
        )
        return cls(latest, accepted, snapshot.since)

    def to_stored_arm(self) -> StoredArm:
        """Return the entry as a baseline file stores it: without settings, where an old file may hold a secret."""
        arm = to_stored_arm(replace(self.latest, settings={}))
        if self.accepted is None:
            return arm
        snapshot = BaselineSnapshot(
            values=self.accepted.values,
            first_seed=self.accepted.first_seed,
            since=self.accepted_since,
            seeds=list(self.accepted.seed_labels),
        )
        return msgspec.structs.replace(arm, accepted=snapshot)

    def to_history_entry(self, nodeid: str, provenance: Provenance) -> HistoryEntry:
        """Return the history's record of the latest sample, with the date and the commit of `provenance`."""
        direction = self.latest.direction
        return HistoryEntry(
            date=provenance.date,
            commit=provenance.commit,
            nodeid=nodeid,
            arm=self.latest.name,
            values=self.latest.values,
            first_seed=self.latest.first_seed,
            higher_is_better=direction.higher_is_better if direction.is_declared else None,
            accepted=self.accepted is None,
        )


def list_baseline_entries(case: Case) -> list[BaselineEntry]:
    """Return an entry for each task of each measured arm of `case`."""
    return list(map(BaselineEntry.from_stored_arm, list_task_arms(case)))
