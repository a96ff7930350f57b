"""How two sides line up: their tasks, and whether their values are paired by seed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import validation
from ..core.sample import AnySample, Constant, MultiTaskSample, Sample
from ..sources.sides import Across, Side, get_first_operand, get_seed_key, split_by_task
from ..stats.layout import TaskLayout
from ..stats.ranks import Design

MAX_LISTED_TASKS = 10


def align_tasks(a: Side, b: Side) -> tuple[Side, Side]:
    """Return the sides with their tasks in one order, or raise if they have different tasks."""
    if isinstance(a, Across) and isinstance(b, Across):
        if unmatched := sorted(a.sides.keys() ^ b.sides.keys()):
            names = ", ".join(unmatched[:MAX_LISTED_TASKS]) + (", ..." if len(unmatched) > MAX_LISTED_TASKS else "")
            raise ValueError(
                f"only one of {a.name!r} and {b.name!r} has {names}: "
                "run the other there, or choose the tasks with nb.Across"
            )
        return a, Across({task: b.sides[task] for task in a.sides}, b.name)
    if isinstance(b, Across) or (isinstance(a, Across) and not isinstance(b, Constant)):
        raise TypeError("a side over several tasks must meet another over the same tasks, or a number")
    return a, b


def select_design(a: Side, b: Side, paired: bool | None) -> Design:
    """Return the design of the test. By default, sides are paired if they have the same seeds on every task."""
    validation.require_choice("paired", paired, (True, False, None))
    if isinstance(b, Constant):
        if paired:
            raise ValueError("paired=True needs two sides with runs, and b is a number")
        return "sign"
    pairs = list(zip(*(map(get_first_operand, split_by_task(side)) for side in (a, b)), strict=True))
    if paired is None:
        keys = [(get_seed_key(part_a), get_seed_key(part_b)) for part_a, part_b in pairs]
        paired = all(key_a is not None and key_a == key_b for key_a, key_b in keys)
    elif paired:
        for part_a, part_b in pairs:
            if isinstance(part_a, Sample) and isinstance(part_b, Sample):
                _validate_pairs(part_a, part_b)
    return "paired" if paired else "plain"


def build_layout(a: AnySample, b: AnySample, is_paired: bool = False) -> TaskLayout | None:
    """Return the sample sizes and the seeds on each task, or None for samples on one task."""
    if not isinstance(a, MultiTaskSample):
        return None
    parts_b = b.parts if isinstance(b, MultiTaskSample) else (b,) * len(a.parts)
    sizes = tuple((len(part_a.values), len(part_b.values)) for part_a, part_b in zip(a.parts, parts_b, strict=True))
    seeds = [seed for part in (*a.parts, *parts_b) if isinstance(part, Sample) for seed in list_seeds(part, is_paired)]
    indices_by_seed = {seed: index for index, seed in enumerate(dict.fromkeys(seeds))}
    seed_indices = np.array([indices_by_seed[seed] for seed in seeds])
    size_a = sum(size for size, _ in sizes)
    is_shared = any(len(np.unique(indices)) < len(indices) for indices in np.split(seed_indices, [size_a]))
    return TaskLayout(sizes, seed_indices if is_shared else None)


def validate_pandas_indexes(a: Any, b: Any) -> None:
    """Raise if `a` and `b` have overlapping, unequal indexes: pairs go by position, and not by label."""
    if hasattr(a, "iloc") and hasattr(b, "iloc") and not a.index.equals(b.index) and set(a.index) & set(b.index):
        raise ValueError(
            "paired=True pairs values by position, and the indexes of a and b differ: "
            "use b.loc[a.index] to pair by label, or .to_numpy() to pair by position"
        )


def _validate_pairs(a: Sample, b: Sample) -> None:
    if len(a.values) != len(b.values):
        smaller, larger = sorted((len(a.values), len(b.values)))
        raise ValueError(f"paired=True needs one value of b for each of a, not {smaller} and {larger}")
    if a.seed_labels and b.seed_labels and a.seed_labels != b.seed_labels:
        raise ValueError(f"paired=True needs the same seeds, and {a.name!r} and {b.name!r} have others")


def list_seeds(sample: Sample, is_paired: bool) -> Sequence[object]:
    """Return a label for each run's seed. Unknown seeds are all different, unless positions pair them."""
    count = len(sample.values)
    if sample.first_seed is not None:
        return [str(sample.first_seed + index * sample.pool) for index in range(count)]
    return sample.seed_labels or (range(count) if is_paired else [object() for _ in range(count)])
