"""The arms of the MNIST study."""

import nichebench as nb

STRATEGIES = {
    "1+1": nb.OnePlusOneES(sigma=0.01),
    "comma": nb.ES(5, 25, plus=False, sigma=0.01, init="task"),
    "plus": nb.ES(5, 25, sigma=0.01, init="task"),
    "sepCMA": nb.SepCMAES(5, 25, sigma=0.01),
}
NAMES = {"1+1": "(1+1)-ES", "comma": "(5, 25)-MSC-ES", "plus": "(5 + 25)-MSC-ES", "sepCMA": "(5, 25)-sep-CMA-ES"}
BATCHES, BUDGETS = (128, 256, 384, 512), (50, 100, 200, 400)
EARLY_STEP = 10
NEGLIGIBLE_GAP = 0.02  # a gap can cross zero, so this is 1% of a loss near 2
ASSUMPTIONS = (
    "The paper leaves these out, so they are our assumptions: 2,000 steps of one batch each at 50 evaluations a batch, "
    "and 1,000 at more; pixels in [0, 1]; Glorot-uniform weights and zero biases; σ₀ = 0.01; μ = 5 and λ = 25; "
    "Adam at 1e-3, one update a batch; surviving parents are scored again on each batch; losses are on held-out images."
)


class Study:
    """`digits` is the task with all of MNIST, or None."""

    def __init__(self, setting, digits):
        self.setting, self.task = setting, digits or nb.MNIST()
        if not digits:
            setting("digits", quick=5000, paper=70_000)

    def get_step_count(self, budget):
        """Return the run length. In the quick profile, the larger budgets share the runs of the early claims."""
        if budget == 50:
            return self.setting("steps at a budget of 50", quick=60, paper=2000)
        return self.setting("steps at the larger budgets", quick=EARLY_STEP, paper=1000)

    def build_adam(self, steps, score="loss", *, batch=128):
        algorithm = nb.BatchWise(nb.Adam(1e-3, batch_size=None), batch_size=batch)
        return nb.Arm(algorithm, self.task, nb.Budget(steps=steps), name="Adam", measure=nb.HeldOut(score))

    def build_es(self, strategy, budget, score="loss", *, batch=128, at=None):
        # Early claims may need more runs than late ones, so they make short runs of their own.
        steps = EARLY_STEP if at == EARLY_STEP else self.get_step_count(budget)
        return self.build_es_for_steps(strategy, budget, steps, nb.HeldOut(score), batch=batch, at=at)

    def build_es_for_steps(self, strategy, budget, steps, measure, *, batch=128, at=None):
        algorithm = nb.BatchWise(STRATEGIES[strategy], batch_size=batch, evaluations=budget)
        name = f"{NAMES[strategy]}, batch {batch}, budget {budget}" + (f", step {at}" if at else "")
        return nb.Arm(algorithm, self.task, nb.Budget(steps=steps), name=name, measure=measure, at=at)
