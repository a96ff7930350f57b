"""`nb.Arm`, which joins the suite to whichever kind of experiment it is given."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Any

from . import validation
from .core.arm import BaseArm, GridSearch, parse_patterns
from .core.experiment import DescribedExperiment, Experiment, MetricExtractor
from .execution.identity import find_bound_values
from .sources.derived import CurveMeasure, DerivedValue
from .sources.function import FunctionExperiment, NamedValue, is_user_experiment
from .sources.tuned import Tuned, bind_setting, format_setting

if TYPE_CHECKING:
    from .lab.algorithms.base import Algorithm
    from .lab.budget import Budget
    from .lab.measures import Measure
    from .lab.tasks.base import Task


class Arm(BaseArm):
    """One side of a claim: `Arm(f)` for any function of the seed, or `Arm(algorithm, task, budget)`.

    Args:
        algorithm: A function that returns a number, or a dict of numbers and curves; an `Experiment`; an
            algorithm of the lab; or an `nb.Tuned` of any of these.
        task: What the algorithm works on.
        budget: What one of its runs may spend.
        name: The arm's name in messages, reports and baselines.
        measure: The name of one of a function's results, of which a curve gives its last point; or any
            `f(results) -> float`. For an algorithm, a `Measure` or any `f(run) -> float`; the default is the final
            loss. `AreaUnderCurve` and `TimeToThreshold` apply to both.
        version: With a name, it lets the cache keep runs of your own code. A seed is computed again, and compared,
            before they are used. A new version drops them all.
        at: Reads each run as it stood at this step. A curve's steps count from 0, and -1 is the last.
        higher_is_better: The direction, where the measure does not give it.
        depends_on: Files, directories or patterns such as "data/*.csv": all that the runs read, apart from
            their code. With a name, the cache keeps the runs until these files change, and no seed is repeated.
        deterministic: Declares that no seed changes the value. The arm runs twice, to check that.
        publish: The names of the bound values (a partial's arguments, defaults, closure variables, attributes) whose
            strings stored files may show. All other strings of your objects are hidden.

    Raises:
        TypeError: If a part is of the wrong kind, or a function is given a task or a budget.
        ValueError: If there is a version without a name, `at` lies beyond the budget, or `publish` has an unknown name.
    """

    def __init__(
        self,
        algorithm: "Algorithm[Any] | Callable[[int], Any] | Experiment | Tuned",
        task: "Task | None" = None,
        budget: "Budget | None" = None,
        *,
        name: str | None = None,
        measure: "str | Measure | CurveMeasure | Callable[[Any], float] | None" = None,
        version: str | int | None = None,
        at: int | None = None,
        higher_is_better: bool | None = None,
        depends_on: Iterable[str | PathLike[str]] = (),
        deterministic: bool = False,
        publish: Sequence[str] = (),
    ) -> None:
        validation.require_instance("publish", publish, (list, tuple), '["optimizer"]')
        publish = tuple(publish)
        self.algorithm, self.task, self.budget, self.measure, self.at = algorithm, task, budget, measure, at
        self._options: dict[str, Any] = {
            "task": task,
            "budget": budget,
            "name": name,
            "measure": measure,
            "version": version,
            "at": at,
            "higher_is_better": higher_is_better,
            "depends_on": (depends_on := parse_patterns(depends_on)),
            "deterministic": deterministic,
            "publish": publish,
        }
        experiment: DescribedExperiment
        extractor: MetricExtractor
        if isinstance(algorithm, Tuned):
            self.grid_search = _build_grid_search(self, algorithm)
            first_arm = self.grid_search.judged_arms[0]
            experiment, extractor = first_arm.experiment, first_arm.extractor
        elif task is budget is None and is_user_experiment(algorithm):
            experiment, extractor = FunctionExperiment(algorithm, publish), _parse_measure(measure, at, publish)
        else:
            from .lab.experiment import parse_arm_arguments

            experiment, extractor = parse_arm_arguments(algorithm, task, budget, measure, at, publish)
        super().__init__(
            experiment,
            extractor,
            name=name,
            version=version,
            higher_is_better=self._options["higher_is_better"],
            depends_on=depends_on,
            deterministic=deterministic,
        )
        if publish and not self.grid_search:
            self.published_values = _select_bound_values([algorithm, task, measure], publish)


def derive_arm(arm: Arm, setting: Mapping[str, Any] | None = None, target: Any = None, **options: Any) -> Arm:
    """Return an arm like `arm`, with `options` replaced, and with `setting` bound to `target` or to what it runs."""
    options = arm._options | options
    target = arm.algorithm if target is None else target
    if setting is not None:
        target = bind_setting(target, setting, is_algorithm=options["task"] is not None)
        if isinstance(target, partial):
            options["publish"] += tuple(name for name, value in setting.items() if isinstance(value, str))
    return Arm(target, **options)


def _build_grid_search(arm: Arm, tuned: Tuned) -> GridSearch:
    if isinstance(tuned.target, Tuned | BaseArm):
        raise TypeError(f"nb.Tuned takes a function, a command or an algorithm, not {type(tuned.target).__name__}")
    selection: dict[str, Any] = {}
    if tuned.select_by is not None:
        selection = {"measure": tuned.select_by, "at": None, "higher_is_better": None}
    if tuned.higher_is_better is not None:
        selection["higher_is_better"] = tuned.higher_is_better
    if arm._options["higher_is_better"] is None and tuned.select_by in (None, arm.measure):
        arm._options["higher_is_better"] = tuned.higher_is_better
    texts = list(map(format_setting, tuned.settings))
    judged_arms = [derive_arm(arm, setting, tuned.target) for setting in tuned.settings]
    trial_arms = [
        derive_arm(judged_arm, name=f"{judged_arm.label} with {text}", **selection)
        for judged_arm, text in zip(judged_arms, texts, strict=True)
    ]
    if not trial_arms[0].direction.is_declared:
        raise ValueError("nb.Tuned needs the direction of select_by: give it higher_is_better=True or False")
    return GridSearch(texts, trial_arms, judged_arms, tuned.runs)


def _parse_measure(measure: Any, at: Any, publish: tuple[str, ...]) -> MetricExtractor:
    """Return the extractor for a function's results."""
    if isinstance(at, bool) or not isinstance(at, Integral | None):
        raise ValueError(f"at must be an integer, not {at!r}")
    step = None if at is None else int(at)
    if isinstance(measure, str | None):
        return NamedValue(measure and str(measure), step)
    if isinstance(measure, type) or not (callable(measure) or isinstance(measure, CurveMeasure)):
        raise TypeError(f"measure must name one of the function's results, or be f(results), not {measure!r}")
    return DerivedValue(measure, step, publish)


def _select_bound_values(parts: Sequence[object], publish: Sequence[str]) -> list[object]:
    """Return the values that `parts` bind to the names in `publish`, or raise a ValueError for an unknown name."""
    bound_values = find_bound_values(parts)
    known_names = sorted({name for name, _ in bound_values})
    if unknown_names := [name for name in publish if name not in known_names]:
        raise ValueError(f"publish must name bound values of the arm, which are {known_names}, got {unknown_names}")
    return [value for name, value in bound_values if name in publish]
