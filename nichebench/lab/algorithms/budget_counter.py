"""Accounting of the traversals that a run consumes."""

from typing import Literal

Counting = Literal["sample", "batch"]
COUNTINGS = ("sample", "batch")


class OutOfBudget(Exception):
    """Raised by an `Objective` method whose cost exceeds the remaining budget.

    It is raised before the work starts, so that call evaluates nothing and consumes nothing. An algorithm should let it
    propagate: `nb.run` catches it, and ends the run at its last complete step.

    Attributes:
        counter: The counter whose limit would be exceeded: the run's, or that of one `Objective.batch`.
        cost: The number of traversals that the rejected call requested.
    """

    def __init__(self, counter: "BudgetCounter", cost: int) -> None:
        super().__init__(counter, cost)
        self.counter = counter
        self.cost = cost

    def __str__(self) -> str:
        return f"the call costs {self.cost:,} traversals, but the remaining budget is {self.counter.remaining:,}"


class BudgetCounter:
    """Counts the consumed traversals, and enforces a limit on them.

    Attributes:
        limit: The maximum of `spent`, or infinity.
        counting: Whether `spent` is `by_sample` or `by_batch`.
        parent: The enclosing counter, from which every cost is consumed too, or None.
        by_sample: The consumed traversals, if a backward pass counts once for each sample.
        by_batch: The consumed traversals, if a backward pass counts once for each batch.
    """

    def __init__(self, limit: float, counting: Counting = "sample", parent: "BudgetCounter | None" = None) -> None:
        self.limit = limit
        self.counting = counting
        self.parent = parent
        self.by_sample = 0
        self.by_batch = 0

    @property
    def spent(self) -> int:
        return self.by_sample if self.counting == "sample" else self.by_batch

    @property
    def remaining(self) -> float:
        return self.limit - self.spent

    def consume(self, by_sample: int, by_batch: int) -> None:
        """Add a cost, given in both ways of counting; or raise `OutOfBudget` and leave all counters unchanged."""
        cost = by_sample if self.counting == "sample" else by_batch
        if cost > self.remaining:
            raise OutOfBudget(self, cost)
        if self.parent:
            self.parent.consume(by_sample, by_batch)
        self.by_sample += by_sample
        self.by_batch += by_batch


def compute_training_cost(epoch_count: int, sample_count: int, batch_size: int | None) -> tuple[int, int]:
    """Return the traversals of `epoch_count` epochs, counted by sample and by batch. None is the full batch."""
    batch_count = -(-sample_count // (batch_size or sample_count))
    return epoch_count * 2 * sample_count, epoch_count * (sample_count + batch_count)
