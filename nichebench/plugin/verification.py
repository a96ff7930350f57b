"""`--nichebench-verify`: runs the selected claims in rounds, each of which recomputes one stored value of every arm.

The values are recomputed inside the tests, so that their fixtures and patches apply.
"""

import contextlib
import math
import random
import shutil
import signal
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import pytest
from _pytest.runner import runtestprotocol

from ..core.exceptions import ResultsError
from ..execution.cache import Cache
from ..regression.replay import DEFAULT_TOLERANCE, ArmReplay, CaseReplay, MismatchError, Replayer
from ..report.formatting import format_count
from ..sources.sides import Side
from ..storage.merging import merge_results
from ..storage.node_ids import build_file_predicate, find_root_mapping
from ..storage.provenance import collect_provenance, list_differences
from ..storage.results_file import load_all_results
from ..storage.schema import Case, Provenance
from . import marker, options
from .collection import get_nodeid
from .progress import ProgressPrinter

TIME_LIMIT_REASON = "the time limit was reached"
# So that one slow run cannot take the whole time limit, a case is deferred once after this fraction of the limit.
TIME_SLICE_FRACTION = 0.1
# After this fraction nothing is deferred, since every run may be that slow.
TIME_SLICING_FRACTION = 0.5
MAX_LISTED_TESTS = 5  # for each reason in the summary


class _CaseReplayed(BaseException):
    """Ends a test at its comparison, since it has no decision to go on with."""


class _TimeLimitReached(BaseException):
    """Interrupts a test."""


class Verification:
    """A pytest plugin that replaces the test loop. It writes no report, and reads no run from the cache."""

    def __init__(self, config: pytest.Config, create_scratch_directory: Callable[[], Path]) -> None:
        self._config = config
        self._path = config.invocation_params.dir / config.option.nichebench_verify
        self._time_limit = config.option.nichebench_time_limit or math.inf
        self._start_time = time.monotonic()
        self._deadline = self._case_deadline = self._start_time + self._time_limit
        self._deferred_items: set[pytest.Item] = set()
        self._stored_cases = _load_cases(self._path)
        config.option.nichebench_budget = _get_profile(self._path, self._stored_cases)
        tolerance = DEFAULT_TOLERANCE if config.option.nichebench_margin is None else config.option.nichebench_margin
        self._tolerance = tolerance
        self._run_count = self._selected_count = 0
        self._scratch_directory = create_scratch_directory()
        self._replayer = Replayer(Cache(self._scratch_directory), tolerance, self._count_run)
        self._replays: dict[pytest.Item, CaseReplay] = {}
        self._provenances: dict[pytest.Item, Provenance] = {}
        self._reports: dict[pytest.Item, list[pytest.TestReport]] = {}
        self._skip_reasons: dict[pytest.Item, str] = {}

    def select_claims(self, items: list[pytest.Item]) -> None:
        """Deselect the `items` that are not claims of the stored profile."""
        profile = self._config.option.nichebench_budget
        claims = dict.fromkeys(item for item in items if marker.is_claim(item) and marker.is_in_profile(item, profile))
        self._config.hook.pytest_deselected(items=[item for item in items if item not in claims])
        items[:] = claims

    def replay(self, item: pytest.Item, sides: Sequence[Side]) -> NoReturn:
        """Check one more stored value of each of the test's arms, then end the test."""
        try:
            self._replayer.check_next_values(self._replays[item], sides)
        except MismatchError as error:
            current = collect_provenance(self._config.rootpath, {}, [case for case, _ in self._stored_cases.values()])
            changes = list_differences(self._provenances[item], current, include_options=False)
            message = "\n".join([str(error), *(f"changed since: {change}" for change in changes)])
        else:
            raise _CaseReplayed
        pytest.fail(message, pytrace=False)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if self._config.option.collectonly or session.testsfailed:
            return None
        self._match_items(session.items)
        progress = ProgressPrinter(self._describe_progress)
        try:
            self._run_rounds(list(self._replays))
        finally:
            progress.stop()
            for item in session.items:
                self._log_outcome(item)
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        self._reports[item] = runtestprotocol(item, log=False, nextitem=nextitem)
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        with self._guard_phase():
            yield

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        with contextlib.suppress(_CaseReplayed), self._guard_phase():
            yield
            pytest.fail("the test asked for `claim`, but made no comparison", pytrace=False)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.OK and not self._config.option.collectonly and not self._checked_arms:
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._selected_count:
            terminalreporter.section("nichebench")
            for line in self._format_summary():
                terminalreporter.line(line)

    def pytest_unconfigure(self) -> None:
        shutil.rmtree(self._scratch_directory, ignore_errors=True)

    def _match_items(self, items: list[pytest.Item]) -> None:
        nodeids = {item: get_nodeid(item) for item in items}
        roots = find_root_mapping(self._stored_cases, nodeids.values(), build_file_predicate(self._config.rootpath))
        for item, nodeid in nodeids.items():
            if (stored := self._stored_cases.get(roots.to_stored(nodeid))) is None:
                self._skip_reasons[item] = "no values are stored"
                continue
            case, self._provenances[item] = stored
            self._replays[item] = CaseReplay.from_case(case)
            if missing := _find_missing_switches(self._config, *stored):
                self._skip_reasons[item] = f"they were stored with {' '.join(missing)}"
        if not self._replays:
            raise pytest.UsageError(
                f"{self._path} has no values for a selected claim; it has {min(self._stored_cases)}"
            )
        self._selected_count = len(items)

    def _run_rounds(self, items: list[pytest.Item]) -> None:
        failure_count = 0
        while pending := list(filter(self._is_pending, items)):
            random.Random().shuffle(pending)  # tests may seed the global generator
            queue = deque(pending)
            while queue:
                if time.monotonic() >= self._deadline or 0 < (self._config.option.maxfail or 0) <= failure_count:
                    return
                item = queue.popleft()
                self._case_deadline = self._compute_case_deadline(item) if queue else self._deadline
                item.ihook.pytest_runtest_protocol(item=item, nextitem=queue[0] if queue else None)
                failure_count += self._has_failed(item)
                reason = _find_skip_reason(self._reports[item])
                if reason == TIME_LIMIT_REASON:
                    self._deferred_items.add(item)
                    queue.append(item)
                elif reason is not None:
                    self._skip_reasons[item] = reason

    def _compute_case_deadline(self, item: pytest.Item) -> float:
        now = time.monotonic()
        if item in self._deferred_items or now - self._start_time > TIME_SLICING_FRACTION * self._time_limit:
            return self._deadline
        return now + TIME_SLICE_FRACTION * self._time_limit

    def _is_pending(self, item: pytest.Item) -> bool:
        is_complete = all(arm.is_complete for arm in self._replays[item].arms)
        return not (is_complete or item in self._skip_reasons or self._has_failed(item))

    def _has_failed(self, item: pytest.Item) -> bool:
        return any(report.failed for report in self._reports.get(item, []))

    @contextlib.contextmanager
    def _guard_phase(self) -> Iterator[None]:
        """Skip the test at the time limit, or if a file or a package that it needs is missing."""
        try:
            with _interrupt_at(self._case_deadline):
                yield
        except _TimeLimitReached:
            pytest.skip(TIME_LIMIT_REASON)
        except Exception as error:
            if isinstance(cause := error.__cause__ or error, FileNotFoundError | ModuleNotFoundError):
                pytest.skip(f"{type(cause).__name__}: {cause}")
            raise

    def _log_outcome(self, item: pytest.Item) -> None:
        """Log one result for all rounds: failed, passed if every arm was checked, and otherwise skipped."""
        reports = self._reports.get(item, [])
        if not self._has_failed(item):
            reason = None if self._is_checked(item) else (str(item.path), item.location[1], self._get_skip_reason(item))
            reports = [
                pytest.TestReport(item.nodeid, item.location, {}, "skipped" if reason else "passed", reason, "call"),  # type: ignore[arg-type]
                pytest.TestReport(item.nodeid, item.location, {}, "passed", None, "teardown"),
            ]
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)

    def _is_checked(self, item: pytest.Item) -> bool:
        return item in self._replays and all(arm.checked_indices for arm in self._replays[item].arms)

    def _get_skip_reason(self, item: pytest.Item) -> str:
        return self._skip_reasons.get(
            item, TIME_LIMIT_REASON if time.monotonic() >= self._deadline else "pytest stopped"
        )

    @property
    def _arms(self) -> list[ArmReplay]:
        return [arm for replay in self._replays.values() for arm in replay.arms]

    @property
    def _checked_arms(self) -> list[ArmReplay]:
        return [arm for arm in self._arms if arm.checked_indices]

    def _count_run(self, is_computed: bool) -> None:
        self._run_count += is_computed

    def _describe_progress(self) -> str:
        arm_count = format_count(len(self._arms), "arm")
        return f"{format_count(self._run_count, 'run')} recomputed; {len(self._checked_arms):,} of {arm_count} checked"

    def _format_summary(self) -> Iterator[str]:
        checked_count = sum(len(arm.checked_indices) for arm in self._arms)
        stored_count = format_count(sum(len(arm.stored.values) for arm in self._arms), "stored value")
        yield f"{self._describe_progress()}, in {checked_count:,} of {stored_count}"
        if tolerant_count := sum(arm.has_tolerance for arm in self._checked_arms):
            arm_count = format_count(tolerant_count, "arm")
            yield f"{arm_count} with no promise of the same bits had a relative tolerance of {self._tolerance:g}"
        unchecked: dict[str, Counter[str]] = {}
        for item in {**self._skip_reasons, **self._replays}:
            if not (self._is_checked(item) or self._has_failed(item)):
                unchecked.setdefault(self._get_skip_reason(item), Counter())[item.name.partition("[")[0]] += 1
        for reason, tests in unchecked.items():
            names = ", ".join(list(tests)[:MAX_LISTED_TESTS]) + (", ..." if len(tests) > MAX_LISTED_TESTS else "")
            yield f"not checked, {format_count(tests.total(), 'case')} ({names}): {reason}"
        if unselected_count := len(self._stored_cases) - len(self._replays):
            yield f"not checked, {format_count(unselected_count, 'stored case')}: not among the selected tests"
        if failed_count := sum(map(self._has_failed, self._replays)):
            yield f"NOT VERIFIED: {format_count(failed_count, 'case')} failed"
        else:
            yield "every checked value matches" if checked_count else "NOT VERIFIED: no value was checked"


def _find_skip_reason(reports: list[pytest.TestReport]) -> str | None:
    for report in reports:
        if report.skipped:
            return (
                report.longrepr[2].removeprefix("Skipped: ")
                if isinstance(report.longrepr, tuple)
                else "it is marked xfail"
            )
    return None


def _load_cases(path: Path) -> dict[str, tuple[Case, Provenance]]:
    """Return each stored case that has values, with the provenance of its file, by node id."""
    try:
        files = load_all_results(path)
        merge_results(files)  # raises if two files disagree on a case
    except ResultsError as error:
        raise pytest.UsageError(f"--nichebench-verify: {error}") from None
    cases = {case.nodeid: (case, file.provenance) for file in files for case in file.claims if case.arms}
    if not cases:
        raise pytest.UsageError(f"--nichebench-verify: {path} holds no values")
    return cases


def _get_profile(path: Path, cases: dict[str, tuple[Case, Provenance]]) -> str:
    profiles = {options.parse_flags(*stored)["budget"] for stored in cases.values()}
    if len(profiles) > 1 or not profiles <= set(options.PROFILES):
        raise pytest.UsageError(
            f"--nichebench-verify: {path} must hold one profile, not {' and '.join(sorted(profiles))}"
        )
    return profiles.pop()


def _find_missing_switches(config: pytest.Config, case: Case, provenance: Provenance) -> list[str]:
    """Return the project's own switches that were on for `case` and are off now. They may name other data."""
    current = options.get_flags(config)
    return [f"--nichebench-{name}" for name in options.parse_flags(case, provenance) if name not in current]


@contextlib.contextmanager
def _interrupt_at(deadline: float) -> Iterator[None]:
    """Raise `_TimeLimitReached` at `deadline`. Without SIGALRM, as on Windows, the block finishes first."""
    if deadline == math.inf or not hasattr(signal, "SIGALRM"):
        yield
        return

    def raise_time_limit(*_: object) -> NoReturn:
        raise _TimeLimitReached

    previous_handler = signal.signal(signal.SIGALRM, raise_time_limit)
    try:
        # It repeats, since a finalizer or a bare `except` may swallow the exception.
        signal.setitimer(signal.ITIMER_REAL, max(deadline - time.monotonic(), 1e-3), 1)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous_handler)
