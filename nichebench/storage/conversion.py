"""Converts between the domain model and the stored schema."""

from msgspec.structs import replace

from ..analysis.joint_claim import JointClaim
from ..analysis.sequential import ClaimResult
from ..core.direction import Direction
from ..core.sample import AnySample, Constant, MultiTaskSample, Sample
from .schema import Case, StoredArm


def to_stored_arm(sample: AnySample) -> StoredArm:
    """Return the stored form of `sample`."""
    direction = sample.direction
    arm = StoredArm(
        sample.name, sample.values, higher_is_better=direction.higher_is_better, is_declared=direction.is_declared
    )
    if isinstance(sample, Constant):
        return replace(arm, kind="number")
    if isinstance(sample, MultiTaskSample):
        parts = list(map(to_stored_arm, sample.parts))
        return replace(arm, kind=parts[0].kind, measure=parts[0].measure, pool=parts[0].pool, parts=parts)
    return replace(
        arm,
        kind="given" if sample.first_seed is None else "runs",
        measure=sample.measure,
        pool=sample.pool,
        task=sample.task,
        settings=sample.settings,
        curve_label=sample.curve_label,
        cost_label=sample.cost_label,
        curves=sample.curves,
        first_seed=sample.first_seed,
        seeds=list(sample.seed_labels),
        tuning=sample.tuning,
    )


def to_sample(arm: StoredArm) -> AnySample:
    """Return the sample of a stored arm of any kind."""
    if arm.parts:
        return MultiTaskSample(arm.name, tuple(map(to_task_sample, arm.parts)))
    if arm.kind == "number" and arm.values[0] is not None:
        return Constant(arm.name, arm.values[0], _get_direction(arm))
    return to_task_sample(arm)


def to_task_sample(arm: StoredArm) -> Sample:
    """Return the sample of a stored arm on one task."""
    return Sample(
        arm.name,
        arm.values,
        measure=arm.measure,
        direction=_get_direction(arm),
        task=arm.task,
        first_seed=arm.first_seed,
        seed_labels=tuple(arm.seeds),
        pool=arm.pool,
        settings=arm.settings,
        curves=arm.curves,
        curve_label=arm.curve_label,
        cost_label=arm.cost_label,
        tuning=arm.tuning,
    )


def to_gate_sample(arm: StoredArm) -> Sample:
    """Return the sample of a stored arm on one task, with the values that were collected for the regression gate."""
    return to_task_sample(replace(arm, values=arm.gate_values or arm.values))


def list_measured_arms(case: Case) -> list[StoredArm]:
    """Return the arms of `case` that are not constants, with each difference replaced by its operands."""
    return [arm for arm in case.source_arms if arm.kind != "number"]


def list_task_arms(case: Case) -> list[StoredArm]:
    """Return one arm for each task of each measured arm of `case`. The gate compares these separately."""
    task_arms = []
    for arm in list_measured_arms(case):
        task_arms += [replace(part, name=format_task_arm_name(arm.name, part.task)) for part in arm.parts] or [arm]
    return task_arms


def format_task_arm_name(name: str, task: str) -> str:
    """Return the name under which a baseline stores one task of the multi-task arm `name`."""
    return f"{name} on {task}"


def add_result(case: Case, result: ClaimResult) -> Case:
    """Return `case` with the samples, the hypothesis and the decision of `result`."""
    if isinstance(result.claim, JointClaim):
        case = replace(case, form=result.claim.form, levels=list(result.claim.levels))
    return replace(
        case,
        verdict=result.decision.verdict,
        arms=list(map(to_stored_arm, result.samples)),
        operands=list(map(to_stored_arm, result.operands)),
        region=result.claim.hypothesis.region,
        negligible=result.claim.hypothesis.negligible,
        decision=result.decision,
    )


def _get_direction(arm: StoredArm) -> Direction:
    return Direction.from_flag(arm.higher_is_better, bool(arm.is_declared))
