"""Adapts the regression gate to pytest: collects a test's samples for it, and compares and saves on the controller."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pytest

from ..analysis.claim import TRACKED_RUN_COUNT
from ..core.direction import Direction
from ..core.exceptions import ResultsError
from ..core.sample import AnySample
from ..execution.sampler import Sampler
from ..regression.baseline_update import BaselineUpdate, update_baseline
from ..regression.gate import compare_results
from ..report.formatting import format_count
from ..sources.sides import Side, collect_samples
from ..stats.regression_test import BASELINE_RUN_COUNT
from ..storage.baseline import get_baseline_path, load_baseline
from ..storage.history import History, load_history
from ..storage.node_ids import build_file_predicate
from ..storage.schema import Results
from . import options


def collect_gate_samples(
    item: pytest.Item, sampler: Sampler, sides: Sequence[Side], direction: Direction
) -> list[AnySample]:
    """Return the samples for the gate. It never stops early, since any remaining seed may collapse."""
    run_counts = item.config.option.nichebench_runs
    default_count = BASELINE_RUN_COUNT if options.is_gating(item.config) else TRACKED_RUN_COUNT
    return collect_samples(sampler, sides, direction, run_counts[-1] if run_counts else default_count)


class GateController:
    """Carries out --nichebench-compare, --nichebench-save and --nichebench-accept for one pytest session."""

    def __init__(self, config: pytest.Config) -> None:
        self._config, self._option = config, config.option
        self._baseline: Results | None = None
        self._history: History = {}

    def load_baselines(self) -> None:
        """Load the baseline to compare with and validate the one to save, so that errors precede any run.

        Raises:
            pytest.UsageError: If the options conflict, or a baseline or its history cannot be read.
        """
        save_name = options.get_save_name(self._config)
        try:
            if self._option.nichebench_save not in (None, save_name):
                raise ResultsError("--nichebench-accept saves too, so --nichebench-save cannot name another baseline")
            if self._option.nichebench_compare is not None:
                comparison_path = _find_comparison_path(self._config)
                self._baseline = load_baseline(comparison_path)
                self._history = load_history(comparison_path)
            if save_name is not None:
                save_path = self._find_save_path(save_name)
                load_history(save_path)
                if save_path.exists():
                    load_baseline(save_path)
        except ResultsError as error:
            raise pytest.UsageError(str(error)) from None

    def check_regressions(self, current: Results) -> None:
        """Set `current.gate` to the comparison with the baseline, unless there is none or this session accepts it."""
        if self._baseline is None or self._option.nichebench_accept == self._option.nichebench_compare:
            return
        current.gate = compare_results(
            self._baseline,
            current,
            baseline_name=self._option.nichebench_compare,
            margin=self._option.nichebench_margin,
            file_exists=build_file_predicate(self._config.rootpath),
            history=self._history,
        )

    def save_baseline(self, current: Results) -> list[str]:
        """Save `current` if the options name a baseline, and return the lines for the terminal summary.

        Raises:
            ResultsError: If `current` is incomplete or empty, or failed against that baseline.
        """
        if (name := options.get_save_name(self._config)) is None:
            return []
        accept = self._option.nichebench_accept is not None
        if current.partial or any(case.verdict == "error" for case in current.claims):
            raise ResultsError("the baseline was not saved, because some claims did not finish")
        if name == self._option.nichebench_compare and not accept and (not current.gate or current.gate.failed):
            raise ResultsError("the baseline was not saved, because this run did not pass against it")
        path = self._find_save_path(name)
        if not current.claims and not path.exists():
            raise ResultsError("no claim ran, so there is nothing to save")
        update = update_baseline(path, current, accept, build_file_predicate(self._config.rootpath))
        return [f"baseline: {path}", *_describe_update(update, name)]

    def _find_save_path(self, name: str) -> Path:
        if name == self._option.nichebench_compare:
            return _find_comparison_path(self._config)
        return get_baseline_path(options.get_data_directory(self._config), name)


def _describe_update(update: BaselineUpdate, baseline_name: str) -> Iterator[str]:
    if update.kept_count:
        yield f"  kept: {format_count(update.kept_count, 'arm')} that did not run"
    if update.dropped_count:
        yield f"  dropped, but for their history: {format_count(update.dropped_count, 'arm')}"
    if update.unaccepted_count:
        arm_count = format_count(update.unaccepted_count, "arm")
        yield f"  still held to an earlier level, until --nichebench-accept={baseline_name}: {arm_count}"


def _find_comparison_path(config: pytest.Config) -> Path:
    """Return the path of the baseline that --nichebench-compare names.

    Without a configuration file, pytest's root directory depends on the working directory, so its parents are searched.
    """
    roots = [config.rootpath, config.invocation_params.dir]
    if not config.inipath:
        roots += config.rootpath.parents
    data_directory = config.getini("nichebench_folder")
    paths = [get_baseline_path(root / data_directory, config.option.nichebench_compare) for root in roots]
    return next((path for path in paths if path.exists()), paths[0])
