"""The thesis's arms in either profile. Where two claims need one run to different lengths, they share it."""

import math

import pytest

import nichebench as nb

from .scales import SCALES

SELECTED_FUNCTIONS = (1, 3, 7, 13, 16, 22)
TESTED_FUNCTIONS = (3, 7, 13)
GA_VARIANTS, NICHINGS = ("plain", "sharing", "dynamic"), ("sharing", "dynamic")
NEVERGRAD = ("OnePlusOne", "NGOpt", "CMA", "TwoPointsDE", "TBPSA", "RandomSearch")
LEARNABLE, HARD, DIVERGING = (1, 3, 4, 5, 7, 13, 14, 16, 17, 19, 21, 22, 23, 24), (9, 11, 15, 18, 20), (2, 6, 8, 10, 12)

GA_SGD_RADIUS = {1: 10, 3: 5, 7: 20, 13: 5, 16: 5, 22: 10}  # the thesis gives none for F16
MARGIN, GA_SGD_MARGIN = 0.10, 0.03  # below the effects that the thesis calls real
POOLS = {"quick": 11, "paper": 30}

RATE = 1e-5
SGD, ADAM = nb.SGD(RATE), nb.Adam(RATE)
TRAINING_LOSS = nb.CurveLoss()


def parametrize_functions(*functions):
    return pytest.mark.parametrize("function", functions, ids="F{}".format)


def parametrize(name, *values, ids=str):
    return pytest.mark.parametrize(name, values, ids=ids)


def limit_to_one_quick_look(cases="*"):
    """Return a marker for five runs: for a case that no affordable scale decides."""
    return pytest.mark.claim(most_runs={"quick": 5}, cases=cases)


def limit_identical_arms(cases="*"):
    """Return a marker for 17 runs, the fewest that show two arms to be identical."""
    return pytest.mark.claim(most_runs={"quick": 17}, cases=cases)


def limit_quick_runs(count):
    """Return a marker that allows `count` runs, even if a verdict seems out of reach."""
    return pytest.mark.claim(most_runs={"quick": count})


def build_niching(kind, radius, niches):
    methods = {
        "plain": None,
        "sharing": nb.Sharing(radius),
        "dynamic": nb.DynamicSharing(radius, niches),
        "clearing": nb.Clearing(radius),
        "crowding": nb.Crowding(),
    }
    return methods[kind]


class Thesis:
    """Builds arms. Methods take the paper's numbers, and reduce them to `scale` in the quick profile."""

    def __init__(self, profile, setting, scale):
        self.setting, self._is_quick = setting, profile == "quick"
        self._scale = SCALES[scale if self._is_quick else "paper"]

    def build_initial_sgd(self, function, measure=TRAINING_LOSS, *, lr=RATE, epochs=200, scale_targets=False):
        """Return the SGD arm of section 3.1: raw inputs, batches of 64."""
        task = nb.BBOB(function, standardize=False, scale_targets=scale_targets)
        return nb.Arm(nb.SGD(lr), task, nb.Budget(steps=epochs), name=f"SGD on F{function}", measure=measure)

    def reduce_steps(self, steps):
        """Return the length of a run of Figs. 5 to 7."""
        return self.setting(f"{steps:,} steps", quick=self._scale.black_box_steps[steps], paper=steps)

    def build_full_batch_sgd(self, lr, steps):
        return self._build_prefix_arm(nb.SGD(lr, batch_size=None), f"SGD at {lr:g}", steps)

    def build_nevergrad(self, name, steps):
        if name == "OnePlusOne":  # the others may plan for the budget that they are told
            return self._build_prefix_arm(nb.Nevergrad(name), name, steps)
        return nb.Arm(nb.Nevergrad(name), self._build_task(3, raw=True), nb.Budget(steps=steps), measure=TRAINING_LOSS)

    def build_es(self, steps, niching="plain", *, parents=15, offspring=300, radius=5, niches=15):
        es = nb.ES(parents, offspring, niching=build_niching(niching, radius, niches))
        name = f"({parents} + {offspring})-ES" + _format_niching(niching, radius, niches)
        return nb.Arm(es, self._build_task(3, raw=True), nb.Budget(steps=steps), name=name, measure=TRAINING_LOSS)

    def build_ga(
        self,
        function,
        niching="plain",
        crossover="param",
        *,
        generations=99,
        raw=False,
        in_place=True,
        measure=TRAINING_LOSS,
    ):
        population = self._reduce_population("GA", 1000)
        generations = self._reduce_long_generations() if generations == 400 else generations
        ga = nb.GA(population, crossover=crossover, niching=build_niching(niching, 5, 50), in_place=in_place)
        # The quick profile needs more short runs than long ones, so it does not read the short from the long.
        is_read_from_long = function == 3 and crossover == "param" and not self._is_quick
        budget = nb.Budget(steps=400 if is_read_from_long else generations)
        name = "GA" + ("" if niching == "plain" else f" + {niching}")
        name += {"param": "", None: ", no crossover"}.get(crossover, f", {crossover} crossover")
        return nb.Arm(ga, self._build_task(function, raw), budget, name=name, measure=measure, at=generations)

    def build_sgd_matching_ga_steps(self):
        """Return the SGD arm of Fig. 8: full batch, 400 steps."""
        sgd, task = nb.SGD(5e-5, batch_size=None), self._build_task(3, raw=True)
        budget = nb.Budget(steps=self._reduce_long_generations())
        return nb.Arm(sgd, task, budget, name="SGD at 5e-05", measure=TRAINING_LOSS)

    def build_gradient_matching_ga(self, optimizer, function, generations=99):
        """Return an arm with as many traversals as the GA's generations and its first population."""
        epochs = self._reduce_population("GA", 1000) * (generations + 1) // 2
        return self._build_gradient_arm(optimizer, function, epochs, TRAINING_LOSS)

    def build_ga_matching_ga_sgd(self, function):
        ga, budget = nb.GA(self._reduce_population("GA", 1000)), nb.Budget(steps=self._reduce_generations() - 1)
        return nb.Arm(ga, self._build_task(function), budget, measure=TRAINING_LOSS)

    def build_ga_sgd(
        self,
        function,
        niching="plain",
        measure=TRAINING_LOSS,
        *,
        radius=None,
        niches=20,
        budget_fraction=1.0,
        **settings,
    ):
        radius, generations = radius or GA_SGD_RADIUS[function], self._reduce_generations()
        population = self._reduce_population("GA_SGD", 200)
        algorithm = nb.GASGD(population, niching=build_niching(niching, radius, niches), **settings)
        name = "GA_SGD" + _format_niching(niching, radius, niches) + ("" if algorithm.in_place else ", as written")
        name += ", with mutation" if algorithm.mutation_rate else ""
        name += "" if budget_fraction == 1 else f", at {budget_fraction:.0%} of its budget"
        task, at = self._build_task(function), math.ceil(budget_fraction * generations)
        return nb.Arm(algorithm, task, nb.Budget(steps=generations), name=name, measure=measure, at=at)

    def build_sgd(self, function, measure=TRAINING_LOSS, *, epochs=50_000):
        """Return an SGD arm. 50,000 epochs match GA_SGD's traversals by sample, and 59,689 by batch."""
        return self._build_gradient_arm(SGD, function, self._reduce_epochs(epochs), measure)

    def build_sgd_matching_parallel_epochs(self, function):
        """Return SGD for as many epochs as one line of GA_SGD's descent: two a generation."""
        return self._build_gradient_arm(SGD, function, 2 * self._reduce_generations(), TRAINING_LOSS)

    def build_adam(self, function, lr=RATE):
        return self._build_gradient_arm(nb.Adam(lr), function, self._reduce_epochs(50_000), TRAINING_LOSS)

    def build_test_loss(self, method, **settings):
        return nb.TestLoss(method, sets=self.setting("test sets", quick=self._scale.test_sets, paper=100), **settings)

    def build_table_row(self, function, row, method):
        """Return the arm of a row of Tables 3 to 5: a variant of GA_SGD, or SGD's number of epochs."""
        measure = self.build_test_loss(method, scaler="own")  # as the thesis's code scales
        return (
            self.build_ga_sgd(function, row, measure)
            if row in GA_VARIANTS
            else self.build_sgd(function, measure, epochs=row)
        )

    def _build_task(self, function, raw=False):
        samples = self.setting("samples", quick=self._scale.samples, paper=5000)
        return nb.BBOB(function, standardize=not raw, samples=samples)

    def _reduce_population(self, algorithm, size):
        reduced_size = round(size * self._scale.population_fraction)
        return self.setting(f"{algorithm}'s population", quick=reduced_size, paper=size)

    def _reduce_long_generations(self):
        return self.setting("the long GA runs' generations", quick=self._scale.long_ga_generations, paper=400)

    def _reduce_generations(self):
        return self.setting("GA_SGD's generations", quick=self._scale.ga_sgd_generations, paper=100)

    def _reduce_epochs(self, epochs):
        return self.setting(f"{epochs:,} epochs", quick=round(epochs * self._scale.epoch_fraction), paper=epochs)

    def _build_gradient_arm(self, optimizer, function, epochs, measure):
        usual, longest = (round(count * self._scale.epoch_fraction) for count in (50_000, 59_689))
        budget = nb.Budget(steps=max(usual, epochs))
        if optimizer == SGD and function in TESTED_FUNCTIONS and epochs <= longest:
            budget = nb.Budget(steps=longest, keep=(usual,))
        name = optimizer.label + ("" if optimizer.lr == RATE else f" at {optimizer.lr:g}") + f", {epochs:,} epochs"
        return nb.Arm(optimizer, self._build_task(function), budget, name=name, measure=measure, at=epochs)

    def _build_prefix_arm(self, algorithm, name, steps):
        task, budget = self._build_task(3, raw=True), nb.Budget(steps=self._scale.black_box_steps[10_000])
        return nb.Arm(algorithm, task, budget, name=name, measure=TRAINING_LOSS, at=steps)


def _format_niching(niching, radius, niches):
    labels = {"plain": "", "crowding": " + crowding", "dynamic": f" + dynamic (R = {radius:g}, N = {niches})"}
    return labels.get(niching, f" + {niching} (R = {radius:g})")
