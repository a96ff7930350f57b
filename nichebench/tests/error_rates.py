"""A check of a simulated error rate on few trials, by Wald's sequential probability ratio test."""

import math

FALSE_FAILURE_PROBABILITY = 0.001
MISS_PROBABILITY = 0.02
MAX_TRIALS = 100_000


def is_error_rate_controlled(errors, nominal_rate):
    """Consume the booleans in `errors` until they show `nominal_rate` (True) or twice that rate (False)."""
    log_likelihood_ratio = 0
    for is_error in errors:
        log_likelihood_ratio += math.log(2 if is_error else (1 - 2 * nominal_rate) / (1 - nominal_rate))
        if not math.log(MISS_PROBABILITY) < log_likelihood_ratio < -math.log(FALSE_FAILURE_PROBABILITY):
            return log_likelihood_ratio < 0
    raise AssertionError(f"errors was exhausted without a decision, at log likelihood ratio {log_likelihood_ratio:.3g}")
