"""Collects the samples of arms, seed by seed."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import KW_ONLY, dataclass, replace

from ..core.arm import BaseArm, GridSearch
from ..core.experiment import RunRecord
from ..core.sample import Sample
from ..core.tuning import Trial, Tuning, select_trial
from .cache import Cache, CacheEntry
from .cache_keys import ArmKeys, KeyPrefix, compute_keys
from .jobs import Job, JobResult, Readers
from .processes import is_managed
from .revalidation import Revalidator
from .scheduler import JobQueue
from .worker_pool import WorkerPool

logger = logging.getLogger("nichebench")
Slot = tuple[BaseArm, range]  # an arm, and the seeds behind one of its values
TUNING_SEED = 1_000_000  # fixed, so that verdicts, pilots and baselines on any seeds judge the same setting
RESERVED_SEED_COUNT = 500_000  # from a sampler's first seed: the largest sample, in pools of five


@dataclass
class Sampler:
    """Computes each value once, and keeps it for later calls.

    Attributes:
        on_run: Is called for each run, with whether it had to be computed.
        notify: Is called with a message if an arm's runs cannot be cached, or cannot leave this process.
        caches_user_code: If false, `cache` holds only what built-in code computes.
        worker_pool: Takes the seeds of a slow arm that may be cached, if there is no `executor`.
    """

    first_seed: int = 1
    _: KW_ONLY
    cache: Cache | None = None
    executor: Executor | None = None
    on_run: Callable[[bool], object] = lambda is_computed: None
    notify: Callable[[str], object] = logger.warning
    caches_user_code: bool = True
    worker_pool: WorkerPool | None = None

    def __post_init__(self) -> None:
        self._values: dict[Slot, RunRecord] = {}
        self._records: dict[Slot, dict[int, RunRecord]] = defaultdict(dict)  # of the values that lack runs
        self._keys: dict[BaseArm, ArmKeys] = {}
        self._tunings: dict[BaseArm, Tuning] = {}
        self.revalidator = Revalidator(self.notify, self.executor is not None and not is_managed(self.executor))

    @property
    def compute_seconds(self) -> float:
        """The time that the collected values took to compute, whether here or before they were cached."""
        return sum(record.seconds for record in self._values.values())

    def get_keys(self, arm: BaseArm) -> ArmKeys:
        """Return the arm's keys. They are computed once, before a run can change the arm's objects."""
        if arm not in self._keys:
            self._keys[arm] = keys = compute_keys(arm)
            if keys.hashing_error:
                self.notify(f"{arm.label!r} is not cached: {keys.hashing_error}")
        return self._keys[arm]

    def collect_samples(self, arms: Sequence[BaseArm], count: int) -> dict[BaseArm, Sample]:
        """Return each arm's first `count` values. Those of a tuned arm are its chosen setting's."""
        tunings = self.tune_arms(arms)
        judged_arms = [get_judged_arm(arm, tunings.get(arm)) for arm in arms]
        consumers = self._plan_values(dict.fromkeys(judged_arms, count), self.first_seed)
        with self._create_queue(consumers) as queue:  # inlined, to keep a user's traceback within seven frames
            for result in queue:
                self._deliver_result(result, consumers[result.job])
        samples = (self._build_sample(arm, count, self.first_seed) for arm in judged_arms)
        return {arm: replace(sample, tuning=tunings.get(arm)) for arm, sample in zip(arms, samples, strict=True)}

    def tune_arms(self, arms: Sequence[BaseArm]) -> dict[BaseArm, Tuning]:
        """Return the tuning of each arm that has a grid. It is computed once, on seeds that no sample uses."""
        searches = {arm: arm.grid_search for arm in arms if arm.grid_search and arm not in self._tunings}
        if searches:
            is_overlapping = abs(self.first_seed - TUNING_SEED) < RESERVED_SEED_COUNT
            first_seed = TUNING_SEED + 2 * RESERVED_SEED_COUNT if is_overlapping else TUNING_SEED
            counts = {arm: search.run_count for search in searches.values() for arm in search.trial_arms}
            consumers = self._plan_values(counts, first_seed)
            with self._create_queue(consumers) as queue:
                for result in queue:
                    self._deliver_result(result, consumers[result.job])
            self._tunings |= {arm: self._build_tuning(search, first_seed) for arm, search in searches.items()}
        return {arm: self._tunings[arm] for arm in arms if arm in self._tunings}

    def _plan_values(self, counts: Mapping[BaseArm, int], first_seed: int) -> dict[Job, list[Slot]]:
        """Return the jobs for those of each arm's first values that are not known."""
        arms = list(counts)
        slots = dict.fromkeys(
            (arm, arm.get_seeds(first_seed, index))
            for index in range(max(counts.values(), default=0))
            for arm in _order_arms(arms, index)
            if index < counts[arm]
        )
        return self._plan_jobs(arms, [slot for slot in slots if not self._load_value(slot)])

    def _create_queue(self, jobs: Iterable[Job]) -> JobQueue:
        return JobQueue(jobs, self.executor, self.worker_pool, self.revalidator)

    def _deliver_result(self, result: JobResult, slots: list[Slot]) -> None:
        """Add a run to the values that need it. Each is extracted as soon as it can be, to hold few records."""
        self.on_run(result.is_computed)
        for slot in slots:
            self._records[slot][result.job.seed] = result.record
            if len(self._records[slot]) == len(slot[1]):
                self._extract_value(slot, self._records.pop(slot))

    def collect_runs(self, arm: BaseArm, count: int) -> list[object]:
        """Return the arm's first `count` runs, in the form that user code sees."""
        arm = get_judged_arm(arm, self.tune_arms([arm]).get(arm))
        readers = Readers((arm,), reads_all=True)
        jobs = [self._create_job(arm, seed, readers) for seed in range(self.first_seed, self.first_seed + count)]
        runs = {}
        with self._create_queue(jobs) as queue:
            for job, record, is_computed in queue:
                self.on_run(is_computed)
                runs[job] = arm.extractor.restore_run(job.seed, record)
        return [runs[job] for job in jobs]

    def _load_value(self, slot: Slot) -> bool:
        """Return whether the value is known, after looking for it in the cache."""
        arm, seeds = slot
        if slot not in self._values and (record := self._get_entry(self.get_keys(arm).values, seeds[0]).load()):
            self._values[slot] = record
            for _ in seeds:
                self.on_run(False)
        return slot in self._values

    def _plan_jobs(self, arms: Sequence[BaseArm], slots: list[Slot]) -> dict[Job, list[Slot]]:
        """Return the jobs, each with the values that need it. Arms with the same runs share a job."""
        readers = {arm: Readers(tuple(group)) for group in self._group_arms(arms) for arm in group}
        jobs_by_key: dict[object, Job] = {}
        consumers: dict[Job, list[Slot]] = defaultdict(list)
        for arm, seeds in slots:
            for seed in seeds:
                job = self._create_job(arm, seed, readers[arm])
                consumers[jobs_by_key.setdefault((readers[arm], seed), job)].append((arm, seeds))
        return consumers

    def _group_arms(self, arms: Sequence[BaseArm]) -> list[list[BaseArm]]:
        """Group the arms by their runs' key, or without a key, by the objects that they run."""
        groups: dict[object, list[BaseArm]] = defaultdict(list)
        for arm in arms:
            keys = self.get_keys(arm)
            key: object = keys.runs or arm
            if not (keys.runs or keys.hashing_error):
                identity = arm.experiment.identify()
                key = identity.text, tuple(map(id, identity.user_objects)), arm.depends_on
                # The same function and measure on both sides is an A/A test, which needs runs of its own.
                if any(other.extractor == arm.extractor for other in groups[key]):
                    key = arm
            groups[key].append(arm)
        return list(groups.values())

    def _extract_value(self, slot: Slot, records: dict[int, RunRecord]) -> None:
        arm, seeds = slot
        entry = self._get_entry(self.get_keys(arm).values, seeds[0])
        value, release = entry.load_or_lock(blocking=True)
        if value is None:
            assert release is not None
            try:
                value = arm.extract_value(seeds, [records[seed] for seed in seeds])
                entry.store(value)
            finally:
                release()
        self._values[slot] = value

    def _build_sample(self, arm: BaseArm, count: int, first_seed: int) -> Sample:
        records = [self._values[arm, arm.get_seeds(first_seed, index)] for index in range(count)]
        return arm.build_sample(records, first_seed)

    def _build_tuning(self, search: GridSearch, first_seed: int) -> Tuning:
        arms, count = search.trial_arms, search.run_count
        samples = [self._build_sample(arm, count, first_seed) for arm in arms]
        trials = [Trial.from_values(text, sample.values) for text, sample in zip(search.settings, samples, strict=True)]
        higher_is_better = bool(arms[0].direction.higher_is_better)
        slots = {(arm, arm.get_seeds(first_seed, index)) for arm in arms for index in range(count)}
        return Tuning(
            trials,
            select_trial(trials, higher_is_better),
            samples[0].measure,
            higher_is_better,
            first_seed,
            run_count=sum(len(seeds) for _, seeds in slots),
            seconds=round(sum(self._values[slot].seconds for slot in slots), 3),
        )

    def _create_job(self, arm: BaseArm, seed: int, readers: Readers) -> Job:
        keys = self.get_keys(arm)
        is_revalidated = not (keys.is_built_in or arm.depends_on)
        entry = self._get_entry(keys.runs, seed)
        return Job(arm, seed, entry, has_user_code=not keys.is_built_in, readers=readers if is_revalidated else None)

    def _get_entry(self, prefix: KeyPrefix | None, seed: int) -> CacheEntry:
        if prefix is None:
            return CacheEntry()
        cache = self.cache if self.caches_user_code or not prefix.has_user_code else None
        return CacheEntry(cache, prefix.compute_key(seed))


def get_judged_arm(arm: BaseArm, tuning: Tuning | None) -> BaseArm:
    """Return the arm of the setting that `tuning` chose, or `arm` itself if it is not tuned."""
    return arm.grid_search.judged_arms[tuning.chosen_index] if arm.grid_search and tuning else arm


def _order_arms(arms: Sequence[BaseArm], index: int) -> Sequence[BaseArm]:
    """Return `arms` forwards or backwards by the Thue-Morse sequence, so that a drift over time favors none."""
    return arms[::-1] if index.bit_count() % 2 else arms
