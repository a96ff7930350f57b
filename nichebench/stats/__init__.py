"""Pure statistical functions on samples. Infinite values are allowed, and rank beyond all finite ones.

The plugin imports this module in every pytest run, so it must not import a numerical library.
"""

VERDICTS = ("supported", "contradicted", "inconclusive")
DEFAULT_SAMPLE_SIZES = (5, 8, 11, 15, 20, 30, 40, 60, 80)  # runs per arm at each look
MAX_RUNS_BY_PROFILE = {"quick": 20, "paper": 80}  # per arm, unless a claim sets `most_runs`
DEFAULT_ALPHA = 0.025  # the significance level in each direction, over all looks
MAX_SAMPLE_SIZE = 100_000  # per arm and task
MIN_RUNS_FOR_MEAN = 40  # so many runs miss an outcome of probability 0.1 only 1.5% of the time
