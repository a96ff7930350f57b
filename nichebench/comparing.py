"""`nb.compare`: compares functions, commands or algorithms, without pytest."""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import validation
from .arm import Arm, derive_arm
from .core.sample import Sample, deduplicate_names
from .core.tuning import describe_unequal_tuning
from .execution import resources
from .execution.cache import Cache
from .execution.cache_keys import compute_keys
from .execution.identity import format_object
from .execution.processes import get_local_pool, kill_workers
from .execution.sampler import Sampler
from .report.comparison import Comparison, compare_arms
from .sources.derived import CurveMeasure
from .sources.function import FunctionExperiment, is_user_experiment
from .sources.tuned import Tuned, bind_setting
from .stats import MAX_SAMPLE_SIZE

if TYPE_CHECKING:
    from .lab.budget import Budget
    from .lab.measures import Measure

MAX_SEED = 2**32 - 1


def compare(
    algorithms: Sequence[Any] | Mapping[str, Any],
    tasks: Any = None,
    budget: "Budget | None" = None,
    *,
    runs: int = 10,
    seed: int = 1,
    measure: "str | Measure | CurveMeasure | Callable[[Any], float] | None" = None,
    higher_is_better: bool | None = None,
    paired: bool = True,
    negligible: float | None = None,
    normalize: bool = False,
    control: str | None = None,
    optimum: float | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    cache: str | PathLike[str] | None = None,
    progress: bool = True,
) -> Comparison:
    """Run every algorithm on every task, and test the pairs. A task's pairs share 0.025 in each direction.

    Args:
        algorithms: A list, or a dict by name, of functions of the seed, commands, arms, `nb.Tuned` or the lab's
            algorithms.
        tasks: One task, a list, or a dict by name. A function is called as `f(seed, task=task)`, and a command gets
            the setting `task`. Without tasks, a function is called as `f(seed)`.
        budget: What one run of the lab's algorithms may spend.
        runs: Of each algorithm on each task.
        seed: The first seed.
        measure: As in `nb.Arm`. An arm keeps its own, and its own direction.
        higher_is_better: The direction. A measure of your own needs it.
        paired: Whether the tests go seed by seed. All algorithms run the same seeds.
        negligible: A lead that is shown to be below this fraction is reported as "no effect".
        normalize: Map each task's values to [0, 1] for the aggregates and the profiles.
        control: The name of the algorithm to test all others against. By default every pair is tested, or past 30
            algorithms, each against the best.
        optimum: The value from which the optimality gap is measured. The default is 1, or 0 if lower is better.
        workers: The processes to use. 1 is this process alone. The default is one for each core, or 1 if your own
            code may be using a GPU.
        executor: Takes the runs instead of those workers.
        cache: A directory that keeps the runs of built-in algorithms, and of arms with a name and a version.
        progress: Whether to show a progress bar.

    Raises:
        TypeError: If a part is of the wrong kind.
        ValueError: If a number is out of range, or the measure's direction is not known.
        ArmError: If a run fails. It names the algorithm and the seed.
    """
    from tqdm.auto import tqdm

    validation.require_integer("runs", runs, maximum=MAX_SAMPLE_SIZE)
    validation.require_integer("seed", seed, 0, MAX_SEED)
    if workers is not None:
        validation.require_integer("workers", workers)
    validation.require_instance("algorithms", algorithms, (list, tuple, Mapping), "[nb.GA(), nb.SGD()]")
    named_algorithms: list[tuple[str | None, Any]]
    named_algorithms = list(algorithms.items()) if isinstance(algorithms, Mapping) else [(None, a) for a in algorithms]
    named_tasks = _name_tasks(tasks)
    if not named_algorithms or not named_tasks:
        raise ValueError("algorithms and tasks must each hold at least one")
    options = {"measure": measure, "higher_is_better": higher_is_better}
    grid = [
        [_create_arm(algorithm, task, budget, name, options) for name, algorithm in named_algorithms]
        for _, task in named_tasks
    ]
    arms = [arm for row in grid for arm in row]
    if not all(arm.direction.is_declared for arm in arms):
        raise ValueError(
            "a measure of your own needs its direction, or the ranks may be upside down: give higher_is_better=True or "
            "False (--higher-is-better or --lower-is-better on the command line)"
        )
    if len({arm.direction for arm in arms}) > 1:
        raise ValueError("some of these tasks are maximised and some minimised: compare each kind by itself")
    validation.require_choice("paired", paired, (True, False))
    validation.require_range("negligible, a fraction such as 0.01,", negligible or 0, 0, 1)
    if control is not None:
        names = [sample.name for sample in deduplicate_names([Sample(arm.label, []) for arm in grid[0]])]
        validation.require_choice("control", control, names)
    if optimum is not None:
        validation.require_range("optimum", optimum, -math.inf, math.inf)
    if workers is None and resources.is_gpu_in_use():
        workers = None if all(compute_keys(arm).is_built_in for arm in arms) else 1
    run_count = sum(runs * arm.extractor.pool for arm in arms) + sum(
        search.run_count * trial.extractor.pool
        for arm in arms
        if (search := arm.grid_search)
        for trial in search.trial_arms
    )
    with tqdm(total=run_count, unit="run", disable=not progress, leave=False) as bar:
        sampler = Sampler(
            seed,
            cache=None if cache is None else Cache(Path(cache)),
            executor=executor or get_local_pool(workers),
            on_run=lambda _: bar.update(),
        )
        arm_samples = sampler.collect_samples(arms, runs)
    if sampler.executor and sampler.revalidator.has_rejected_executor:
        kill_workers(sampler.executor)  # they may hold outdated modules, which new workers would not
    samples: dict[str, list[Sample]] = {}
    for arm in arms:
        _check_seed_is_read(arm, arm_samples[arm])
    for (task_name, _), row in zip(named_tasks, grid, strict=True):
        label = task_name if task_name not in samples else f"{task_name} ({len(samples) + 1})"
        samples[label] = deduplicate_names([replace(arm_samples[arm], task=label) for arm in row])
    columns = zip(*samples.values(), strict=True)
    tunings = [(column[0].name, [sample.tuning for sample in column]) for column in columns]
    return compare_arms(
        samples,
        paired=paired,
        negligible=negligible,
        normalize=normalize,
        control=control,
        optimum=optimum,
        notes=describe_unequal_tuning(tunings),
        options={"seed": str(seed), "runs": str(runs)},
        by_evaluations=all(arm.budget is not None and arm.budget.steps is None for arm in arms),
    )


def _name_tasks(tasks: Any) -> list[tuple[str, Any]]:
    """Return each task with its name. Without tasks there is one, which is None."""
    if tasks is None:
        return [("", None)]
    if isinstance(tasks, Mapping):
        return [(str(name), task) for name, task in tasks.items()]
    tasks = tasks if isinstance(tasks, Sequence) and not isinstance(tasks, str) else [tasks]
    return [
        (str(task if isinstance(task, str | PathLike) else getattr(task, "label", None) or format_object(task)), task)
        for task in tasks
    ]


def _create_arm(algorithm: Any, task: Any, budget: "Budget | None", name: str | None, options: dict[str, Any]) -> Arm:
    """Return the arm of `algorithm` on `task`. `options` fill in what an arm does not set itself."""
    if isinstance(algorithm, Arm):
        options = {key: value for key, value in options.items() if getattr(algorithm, key) is None}
        if algorithm.direction.is_declared and algorithm.measure is not None:
            options.pop("higher_is_better", None)
        options["name"] = name or algorithm.name
        if task is None:
            return derive_arm(algorithm, **options)
        if algorithm.task is None:
            return derive_arm(algorithm, {"task": task}, **options)
        return derive_arm(algorithm, task=task, budget=budget or algorithm.budget, **options)
    target = algorithm.target if isinstance(algorithm, Tuned) else algorithm
    if task is not None and budget is None and is_user_experiment(target):
        algorithm, task = bind_setting(algorithm, {"task": task}), None
    return Arm(algorithm, task, budget, name=name, **options)


def _check_seed_is_read(arm: Arm, sample: Sample) -> None:
    """Raise a ValueError if a function ignores its seed, since repeating one result is no evidence."""
    is_constant = len(sample.values) > 1 and len(set(sample.values)) == 1 and not arm.deterministic
    if is_constant and isinstance(arm.experiment, FunctionExperiment) and not arm.experiment.may_read_seed:
        raise ValueError(
            f"{arm.label!r} does not use its seed; if its result has no randomness, declare "
            "nb.Arm(f, deterministic=True)"
        )
