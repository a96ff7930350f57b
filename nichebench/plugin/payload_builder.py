"""Attaches a test's payload to its report, and sets the report's outcome from the claim's verdict."""

import traceback
from typing import TYPE_CHECKING

import pytest

from ..storage import results_file
from ..storage.schema import Case
from . import expectations, marker, options
from .case_builder import build_placeholder_case
from .case_ids import get_case_id
from .failures import read_failure_cause, replace_surrogates
from .payload import Payload, PilotTarget, RunPlan, copy_through_json
from .state import CLAIM_KEY, EXHIBIT_KEY, get_run_state

if TYPE_CHECKING:
    from .claim_fixture import ClaimFixture

_PROPERTIES_KEY = pytest.StashKey[list[tuple[str, object]]]()
_SUBTEST_REPORTS_KEY = pytest.StashKey[list[pytest.TestReport]]()
_PHASE_HOOK_NAMES = ("pytest_runtest_setup", "pytest_runtest_call", "pytest_runtest_teardown")


def attach_payload(item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport) -> None:
    """Set `report.nichebench` to the encoded payload of one test phase. A subtest's report is left unchanged."""
    if _is_subtest(item):
        item.stash.setdefault(_SUBTEST_REPORTS_KEY, []).append(report)
        return
    state = get_run_state(item.config)
    payload = Payload()
    if not state.is_plan_sent:
        payload.run_plan = _build_run_plan(item.session)
        state.is_plan_sent = True
    if call.when == "teardown":
        item.stash[CLAIM_KEY] = item.stash[EXHIBIT_KEY] = None  # a rerun must not see this attempt's fixtures
        item.stash[_SUBTEST_REPORTS_KEY] = []
    else:
        _add_records(payload, item, call, report)
    report.nichebench = results_file.encode_json(payload)  # type: ignore[attr-defined]


def _is_subtest(item: pytest.Item) -> bool:
    """Return whether a phase of `item` is still running. Nothing else distinguishes a subtest in the report hook."""
    return any(
        frame.f_code.co_name in _PHASE_HOOK_NAMES and frame.f_locals.get("item") is item
        for frame, _ in traceback.walk_stack(None)
    )


def _build_run_plan(session: pytest.Session) -> RunPlan:
    state = get_run_state(session.config)
    return RunPlan(
        cases={item.nodeid: build_placeholder_case(item) for item in session.items if marker.is_claim(item)},
        queued_nodeids=[item.nodeid for item in session.items if marker.is_claim_or_exhibit(item)],
        excluded_cases=list(map(build_placeholder_case, state.excluded_items)),
        scope=state.collection.build_scope(session),
        papers=state.catalog.papers if state.catalog else [],
        stored_findings=state.catalog.stored_findings if state.catalog else {},
    )


def _add_records(payload: Payload, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport) -> None:
    claim = item.stash.get(CLAIM_KEY, None)
    exhibit = item.stash.get(EXHIBIT_KEY, None)
    try:
        if exhibit and call.when == "call" and (report.passed or _is_verdict_failure(claim, call)):
            payload.exhibit = copy_through_json(exhibit.record)
        if claim:
            payload.case = copy_through_json(claim.case)
    except ValueError as error:
        _fail_report(report, str(error))
    if claim or marker.is_claim(item):
        payload.case = payload.case or build_placeholder_case(item)
        if call.when == "call":
            _apply_subtests(payload.case, item.stash.get(_SUBTEST_REPORTS_KEY, []), report)
        _apply_verdict(payload.case, call, report)
        if call.when == "call":
            _set_user_properties(item, payload.case, report)
    if claim:
        payload.compute_seconds = claim.sampler.compute_seconds
        if claim.is_piloted and not report.failed and get_run_state(item.config).catalog:
            payload.pilot_target = _build_pilot_target(item)


def _is_verdict_failure(claim: "ClaimFixture | None", call: pytest.CallInfo[None]) -> bool:
    return bool(claim and claim.case.decision and call.excinfo and call.excinfo.errisinstance(pytest.fail.Exception))


def _apply_subtests(case: Case, subtest_reports: list[pytest.TestReport], report: pytest.TestReport) -> None:
    """Fail `report` if a subtest failed. Skip it if a subtest was skipped and no comparison was made."""
    failed_report = next((subtest for subtest in subtest_reports if subtest.failed), None)
    skipped_report = next((subtest for subtest in subtest_reports if subtest.skipped), None)
    if failed_report and not report.failed:
        message = f"a subtest failed: {read_failure_cause(failed_report)}"
        vars(report).pop("wasxfail", None)
        _fail_report(report, message)
        if case.verdict in ("not run", "tracked", *case.expect):
            case.message = message
    elif skipped_report and report.passed and case.verdict == "not run":
        report.outcome, report.longrepr = "skipped", skipped_report.longrepr
        if hasattr(skipped_report, "wasxfail"):
            report.wasxfail = skipped_report.wasxfail
        case.message = "A subtest was skipped, and the test made no comparison."


def _apply_verdict(case: Case, call: pytest.CallInfo[None], report: pytest.TestReport) -> None:
    """Let a test that returned pass only if its claim is supported or tracked. Record an exception in `case`."""
    if call.when == "call" and report.passed:
        if case.verdict == "not run":
            case.message = "the test asked for `claim`, but made no comparison"
            _fail_report(report, case.message)
        elif case.decision and case.verdict not in case.expect:
            _fail_report(report, f"the claim is {case.verdict}")
        elif case.decision and case.verdict != "supported":
            report.outcome = "skipped"
            report.wasxfail = f"{case.verdict}: {case.reason}"
    elif call.excinfo and case.verdict in ("not run", *case.expect):
        case.message = replace_surrogates(call.excinfo.exconly())


def _fail_report(report: pytest.TestReport, message: str) -> None:
    report.outcome = "failed"
    report.longrepr = message


def _set_user_properties(item: pytest.Item, case: Case, report: pytest.TestReport) -> None:
    """Record the verdict and the p-value for JUnit XML, replacing those of an earlier attempt."""
    verdict = "error" if case.verdict == "not run" and report.failed else case.verdict
    properties: list[tuple[str, object]] = [("verdict", verdict)]
    if case.decision:
        properties.append(("p", case.decision.deciding_p))
    stale_properties = item.stash.get(_PROPERTIES_KEY, [])
    item.user_properties[:] = [entry for entry in item.user_properties if entry not in stale_properties] + properties
    item.stash[_PROPERTIES_KEY] = properties


def _build_pilot_target(item: pytest.Item) -> PilotTarget:
    return PilotTarget(
        path=str(item.path.with_name(expectations.FILE_NAME)),
        key=expectations.get_entry_key(item),
        profiles_by_case={
            get_case_id(case): [profile for profile in options.PROFILES if marker.is_in_profile(case, profile)]
            for case in get_run_state(item.config).collection.list_cases(item)
        },
    )
