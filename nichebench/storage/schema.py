"""The schema of a results file, from which every report is rendered. A baseline is a results file without curves.

The field names and the tags are the keys and values of stored JSON files, so they must not change.
"""

from typing import Annotated, Literal

import msgspec
from msgspec import Struct

from ..analysis.joint_claim import JointForm
from ..analysis.published_figures import FigureCheck
from ..analysis.results_table import ResultsGrid, Statistic
from ..core.sample import NOTES_SETTING, CurveGroup, Value
from ..core.tuning import Tuning, describe_unequal_tuning
from ..stats.decision import Decision
from ..stats.hypothesis import Region
from .node_ids import split_nodeid

FORMAT_VERSION = 1
CaseVerdict = Literal["supported", "contradicted", "inconclusive", "tracked", "error", "not run"]
ChangeStatus = Literal["worse", "changed", "missing", "error", "better", "new", "unchanged", "unchecked", "not run"]
ChangeStatistic = Literal["median", "mean", "rate", "standard deviation"]
NonEmptyValues = Annotated[list[Value], msgspec.Meta(min_length=1)]


class BaselineSnapshot(Struct, omit_defaults=True):
    """An arm's values at an earlier save of a baseline."""

    values: NonEmptyValues
    first_seed: int | None = None
    since: str = ""  # the date and the commit of that save
    seeds: list[str] = []


class StoredArm(Struct, omit_defaults=True):
    """The stored form of a sample. `kind` tells seeded runs, values that were given, and a constant apart."""

    name: str
    values: NonEmptyValues
    kind: Literal["runs", "given", "number"] = "runs"
    measure: str = "value"
    higher_is_better: bool | None = False  # None if the direction is unknown
    pool: int = 1
    task: str = ""
    settings: dict[str, str] = {}
    curve_label: str = ""
    cost_label: str = ""  # the unit of the curves' evaluations
    curves: list[CurveGroup] = []
    first_seed: int | None = None
    is_declared: bool | None = None  # True if the user declared the direction, False if a claim implied it
    gate_values: list[Value] = []  # the gate's sample, whose size does not depend on the claim's stopping
    seeds: list[str] = []  # the labels that a log gives its runs
    parts: list["StoredArm"] = []  # one for each task of a multi-task arm; `values` concatenates theirs
    accepted: BaselineSnapshot | None = None  # in a baseline, if other values were saved after the accepted ones
    tuning: Tuning | None = None


class Case(Struct, omit_defaults=True):
    """One pytest item of a claim: its marker's fields, its samples and its outcome."""

    nodeid: str
    verdict: CaseVerdict
    arms: list[StoredArm]
    statement: str = ""
    source: str = ""
    line: int = 0
    published: dict[str, float | str] = {}
    reading: str = ""
    audits: str = ""
    holds_with: int | None = None
    expect: list[str] = []
    reason: str = ""
    region: Region | None = None
    decision: Decision | None = None
    failed: bool = False
    message: str = ""
    reductions: dict[str, tuple[str, str]] = {}  # each setting's value in this run and in the paper
    command: str = ""
    negligible: Region | None = None  # its margin is the minimum relevant effect
    figure_checks: list[FigureCheck] = []
    written_id: str = ""  # the parameter id, if pytest escaped it in `nodeid`
    headline: bool = False
    place: str = ""  # the location of the failure, as file:line
    margin: float | None = None  # for the regression gate, instead of the session's
    form: JointForm | None = None  # set if `decision` has pairs
    levels: list[str] = []  # of a trend, one for each arm
    operands: list[StoredArm] = []  # if an arm is a difference: the underlying arms, which the gate tracks

    def __post_init__(self) -> None:
        if (self.decision or self.region) and not (self.decision and self.region and len(self.arms) >= 2):
            raise ValueError(f"the decided case {self.nodeid} must have a decision, a region and at least two arms")
        if (decision := self.decision) and (decision.pairs or self.form):
            indices = {index for pair in decision.pairs for index in (pair.a, pair.b)}
            is_valid = indices == set(range(len(self.arms))) and 0 <= decision.deciding_index < len(decision.pairs)
            if not (is_valid and self.form and len(self.levels) in (0, len(self.arms))):
                raise ValueError(f"the pairs, the form and the levels of the case {self.nodeid} must match its arms")

    @property
    def source_arms(self) -> list[StoredArm]:
        """The arms, with each difference replaced by its operands."""
        return self.operands or self.arms

    @property
    def finding(self) -> str:
        """The node id without the parameter id."""
        return "::".join(split_nodeid(self.nodeid)[:2])

    @property
    def name(self) -> str:
        """The parameter id, or "" for a test without parameters."""
        return self.written_id or split_nodeid(self.nodeid)[2]

    @property
    def notes(self) -> list[str]:
        """The distinct notes on how the logged runs among the arms were read, and on unequal tuning."""
        notes = (part.settings.get(NOTES_SETTING) for arm in self.source_arms for part in arm.parts or [arm])
        sides = [arm for arm in self.source_arms if arm.kind != "number"]
        tunings = [(arm.name, [part.tuning for part in arm.parts or [arm]]) for arm in sides]
        return [*dict.fromkeys(filter(None, notes)), *describe_unequal_tuning(tunings)]

    @property
    def title(self) -> str:
        """The test's name with the parameter id."""
        return split_nodeid(self.nodeid)[1] + (f"[{self.name}]" if self.name else "")


class AxisSettings(Struct, frozen=True, omit_defaults=True):
    """A user's labels and scales for a figure. None keeps the figure's own."""

    x_label: str | None = None
    y_label: str | None = None
    x_scale: str | None = None
    y_scale: str | None = None


class CurvePanel(Struct, tag="curves", omit_defaults=True):
    title: str
    arms: list[StoredArm]
    by_evaluations: bool
    axes: AxisSettings = AxisSettings()


class SurfacePanel(Struct, tag="surface"):
    title: str
    labels: tuple[str, str, str]
    x: list[float]
    y: list[float]
    z: list[list[Value]]
    z_range: tuple[float, float]


class TablePanel(Struct, tag="table"):
    title: str
    header: list[str]
    rows: list[list[str | Value]]


class IntervalPanel(Struct, tag="intervals"):
    title: str
    label: str
    rows: list[tuple[str, Value, Value, Value]]  # name, estimate, lower bound, upper bound


class ProfilePanel(Struct, tag="profiles"):
    title: str
    labels: tuple[str, str]
    x: list[float]
    lines: dict[str, tuple[list[float], list[float], list[float]]]  # by name: estimates, then bounds or empty lists


class RankPanel(Struct, tag="ranks", omit_defaults=True):
    """Mean ranks, best first. Files of 0.3.0 have Nemenyi's `critical_difference` instead of `groups`."""

    title: str
    mean_ranks: dict[str, float]
    critical_difference: float | None = None
    groups: list[list[str]] = []  # two algorithms share a group if their test found no difference
    reference: str = ""  # if set, only the pairs that include this algorithm were tested


class ResultsPanel(Struct, tag="results"):
    """A table of tasks and methods. The grid has both statistics, and `statistic` selects the one to show."""

    title: str
    grid: ResultsGrid
    statistic: Statistic = "median"


Panel = CurvePanel | SurfacePanel | TablePanel | IntervalPanel | ProfilePanel | RankPanel | ResultsPanel


class Exhibit(Struct):
    """A figure or table of a paper, reproduced from the runs."""

    nodeid: str
    source: str
    caption: str
    panels: list[Panel]
    reductions: dict[str, tuple[str, str]] = {}


class Paper(Struct, omit_defaults=True):
    """The metadata of one source of a suite's findings."""

    name: str  # a finding's source, up to its first comma
    note: str = ""
    own: bool = False  # whether these are the suite's own questions, which are listed after the papers
    called: str = ""  # the name to use inside a sentence
    figures_first: bool = False


class StoredFinding(Struct):
    """A finding's class in the stored results that its paper.toml names."""

    status: str
    split: str  # the number of cases with each verdict
    profile: str


class Provenance(Struct, omit_defaults=True):
    """The environment and the options that produced a results file."""

    versions: dict[str, str] = {}
    commit: str = ""
    cpu: str = ""
    options: dict[str, str] = {}
    date: str = ""


class HistoryPoint(Struct, omit_defaults=True):
    """An arm's values at one point of its history."""

    label: str
    values: list[Value]
    accepted: bool = False


class Change(Struct, omit_defaults=True):
    """The outcome of comparing one arm with its baseline."""

    nodeid: str
    arm: str
    status: ChangeStatus
    before: Value  # the baseline's `statistic`
    after: Value  # the current `statistic`
    p: float | None  # after Holm's correction
    fails: bool = False
    note: str = ""
    is_identical: bool = False
    is_paired: bool = False
    runs: int = 0
    history: list[HistoryPoint] = []  # empty for an unchanged arm; the current values are last
    statistic: ChangeStatistic = "median"


class Gate(Struct, omit_defaults=True):
    """The outcome of the regression gate. `rule` is the version of its decision rule."""

    baseline: str
    changes: list[Change]
    differences: list[str]  # in provenance
    partial: bool = False
    rule: int = 1

    @property
    def failed(self) -> bool:
        return self.partial or any(change.fails for change in self.changes)


class Scope(Struct):
    """The selection of a pytest session: the directories, files and tests in `paths`, except those in `aside`."""

    paths: list[str]
    aside: list[str]


class Problem(Struct, omit_defaults=True):
    """A failure of the pytest session that is neither a claim's nor a regression."""

    message: str
    nodeid: str = ""
    place: str = ""  # file:line


class SessionProgress(Struct):
    """The finished and the total number of cases when pytest wrote intermediate results."""

    done: int
    cases: int


class Results(Struct, omit_defaults=True):
    """The root object of a results file."""

    format: int
    provenance: Provenance
    claims: list[Case]  # sorted by nodeid
    not_run: list[Case] = []
    exhibits: list[Exhibit] = []
    partial: bool = False
    gate: Gate | None = None
    papers: list[Paper] = []
    scopes: list[Scope] = []
    problems: list[Problem] = []
    running: SessionProgress | None = None  # only in intermediate results, which are also `partial`
    stored_findings: dict[str, StoredFinding] = {}  # by the node id of the test
