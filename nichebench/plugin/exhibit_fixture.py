"""The `exhibit` fixture: builds a paper's figures and tables from runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pytest

from .. import validation
from ..analysis.profile import Profile
from ..analysis.results_table import STATISTICS, Statistic, compute_results_grid
from ..core.arm import BaseArm
from ..core.direction import Direction
from ..core.sample import AnySample, Sample, deduplicate_names, to_values
from ..execution.sampler import Sampler
from ..report.results_table import ResultsTable
from ..sources.sides import collect_samples, parse_side, resolve_direction
from ..storage.conversion import to_stored_arm
from ..storage.schema import AxisSettings, CurvePanel, Exhibit, ResultsPanel, SurfacePanel, TablePanel
from .collection import get_nodeid
from .fixture_base import get_reductions


class ExhibitFixture(Profile):
    """Each call of `curves`, `surface`, `table` or `results_table` adds a panel. Runs are shared with the claims."""

    def __init__(self, item: pytest.Item, sampler: Sampler) -> None:
        super().__init__(item.config.option.nichebench_budget)
        self._sampler = sampler
        self.reductions = get_reductions(item)
        self.record = Exhibit(
            nodeid=get_nodeid(item), source=item.name, caption="", panels=[], reductions=self.reductions
        )

    def describe(self, source: str, caption: str) -> None:
        """Set the figure's `source`, as in "Doe 2020, Fig. 1", and its `caption`."""
        self.record.source = source
        self.record.caption = caption

    def sample(self, arms: Sequence[BaseArm], runs: int = 5) -> list[AnySample]:
        """Return each arm's sample: its `name`, and its `values` with None for a diverged run."""
        sides = [parse_side(arm, "each arm") for arm in arms]
        direction = Direction.from_flag(bool(resolve_direction(sides).higher_is_better))
        return collect_samples(self._create_sampler(), sides, direction, runs)

    def runs(self, arm: BaseArm, count: int) -> list[Any]:
        """Return the arm's first `count` complete runs. A function's run is a dict of its numbers and curves."""
        return self._create_sampler().collect_runs(arm, count)

    def curves(
        self,
        title: str,
        arms: Sequence[BaseArm],
        *,
        runs: int = 5,
        by_evaluations: bool = False,
        ax: Any = None,
        x_label: str | None = None,
        y_label: str | None = None,
        x_scale: str | None = None,
        y_scale: str | None = None,
    ) -> list[AnySample]:
        """Add a panel of the arms' learning curves, and return their samples.

        Args:
            title: The panel's title.
            arms: One curve each: the median, with a band between the quartiles.
            runs: The number of runs of each arm.
            by_evaluations: Whether the horizontal axis counts evaluations instead of steps.
            ax: A Matplotlib `Axes` into which the curves are also drawn.
            x_label: The label of the horizontal axis.
            y_label: The label of the vertical axis.
            x_scale: "linear" or "log". The default suits the values.
            y_scale: The same for the vertical axis.
        """
        from ..report import plots

        samples = deduplicate_names(self.sample(arms, runs))
        stored_arms = list(map(to_stored_arm, samples))
        for arm in stored_arms:
            if not arm.curves:
                raise ValueError(
                    f"{arm.name!r} has no curve: its function must return one by name, as in {{'loss': [2.1, 1.4]}}"
                )
        panel = CurvePanel(title, stored_arms, by_evaluations, AxisSettings(x_label, y_label, x_scale, y_scale))
        figure = plots.plot_panel(panel)  # validates the scales in this test, instead of when the report is written
        if figure and ax is not None:
            from ..report import matplotlib_backend

            matplotlib_backend.draw_into_axes(figure, ax)
        self.record.panels.append(panel)
        return samples

    def results_table(
        self,
        title: str,
        tasks: Mapping[str, Sequence[BaseArm]],
        *,
        reference: str,
        runs: int = 10,
        statistic: Statistic = "median",
        paired: bool | None = None,
    ) -> ResultsTable:
        """Add a table of tasks and methods with marks against `reference`, and return it.

        Args:
            title: The first sentence of the caption.
            tasks: Each task's arms. Arms of one name share a column.
            reference: The name of the arm that the others are tested against.
            runs: The number of runs of each arm.
            statistic: "median" with the quartiles, or "mean" with the standard deviation.
            paired: Whether the tests are paired by seed. By default they are if they can be.
        """
        validation.require_instance("tasks", tasks, Mapping, "{'iris': [adam, sgd]}")
        validation.require_choice("statistic", statistic, STATISTICS)
        if not tasks or not all(tasks.values()):
            raise ValueError("tasks must have at least one task, and at least one arm for each")
        all_samples = iter(self.sample([arm for arms in tasks.values() for arm in arms], runs))  # in one direction
        samples: dict[str, list[Sample]] = {}
        for task, arms in tasks.items():
            row = samples[str(task)] = [s for s in islice(all_samples, len(arms)) if isinstance(s, Sample)]
            if len({sample.name for sample in row}) < len(arms):
                raise ValueError(f"tasks[{task!r}] must hold arms with distinct names, each of runs on a single task")
        grid = compute_results_grid(samples, reference, is_control=True, paired=paired)
        panel = ResultsPanel(title, grid, statistic)
        self.record.panels.append(panel)
        return ResultsTable(panel)

    def comparison(self, comparison: Any) -> None:
        """Add the tables and figures of a result of `nb.compare` or `runs.compare()`."""
        self.record.panels += [panel for exhibit in comparison.results.exhibits for panel in exhibit.panels]

    def surface(
        self,
        title: str,
        axis: np.ndarray,
        z: np.ndarray,
        labels: tuple[str, str, str],
        scale_like: np.ndarray | None = None,
    ) -> None:
        """Add a surface panel, with z[i, j] at (axis[j], axis[i]). `scale_like` sets the color range instead of `z`."""
        scale = z if scale_like is None else scale_like
        finite_values = scale[np.isfinite(scale)]
        z_range = float(finite_values.min()), float(finite_values.max())
        ticks = axis.round(4).tolist()
        rows = [to_values(row, 5) for row in z]
        self.record.panels.append(SurfacePanel(title, labels, x=ticks, y=ticks, z=rows, z_range=z_range))

    def table(self, title: str, header: Sequence[str], rows: Sequence[Sequence[str | float]]) -> None:
        """Add a table panel. Each row has one cell, a string or a number, for each name in `header`."""
        cells = [[cell if isinstance(cell, str) else to_values([cell])[0] for cell in row] for row in rows]
        self.record.panels.append(TablePanel(title, list(header), cells))

    def _create_sampler(self) -> Sampler:
        """Return a sampler without collected values, since the test may have changed an arm's state in between."""
        return replace(self._sampler)
