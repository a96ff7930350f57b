"""Measure the power of the sequential test, and the power and error rates of AdaStop (Mathieu et al. 2024).

It prints the figures of docs/suite/trust.md.

pip install -e ".[benchmark]" && python benchmarks/verdicts.py
"""

from collections import Counter

from adastop import MultipleAgentsComparator

from nichebench.tests.stats.calibration import LOWER, estimate_rates, generate_sample_pairs

TRIAL_COUNT = 1000
ADASTOP_TRIAL_COUNT = 1000
EFFECTS = ((0.5, 0.8), (0.3, 0.95), (1, 0.8), (1, 0), (0.5, 0), (2, 0), (0, 0))  # (shift, correlation on a seed)
NULL_SETTINGS = ({}, {"correlation": 0.9}, {"scale": 4}, {"scale": 4, "correlation": 0.8})


def estimate_adastop_rates(distribution, **sample_settings):
    """Return `estimate_rates` for AdaStop, with four looks of five runs at a two-sided alpha of 0.05."""
    rates = Counter()
    for trial, (a, b) in enumerate(generate_sample_pairs(distribution, ADASTOP_TRIAL_COUNT, 20, **sample_settings)):
        comparator = MultipleAgentsComparator(n=5, K=4, B=1000, alpha=0.05, seed=trial)
        for runs in (5, 10, 15, 20):
            comparator.partial_compare({"a": a[:runs], "b": b[:runs]}, verbose=False)
            if comparator.is_finished:
                break
        [decision] = comparator.decisions.values()
        verdict = {"smaller": "supported", "larger": "contradicted"}.get(decision, "inconclusive")
        rates.update({verdict: 1 / ADASTOP_TRIAL_COUNT, "runs": runs / ADASTOP_TRIAL_COUNT})
    return rates


def format_error_rates(rates):
    return f"{rates['supported']:.1%}, {rates['contradicted']:.1%}"


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_adastop_error_rates():
    print_row(
        "AdaStop", *(format_error_rates(estimate_adastop_rates("normal", **settings)) for settings in NULL_SETTINGS)
    )


def print_power():
    for shift, correlation in EFFECTS:
        effect = {"shift": -shift, "correlation": correlation}
        rates_by_method = [
            estimate_rates("normal", LOWER, TRIAL_COUNT, **effect),
            estimate_adastop_rates("normal", **effect),
        ]
        print_row(shift, correlation, *(f"{rates['supported']:.0%}, {rates['runs']:.1f}" for rates in rates_by_method))


if __name__ == "__main__":
    print_power()
    print_adastop_error_rates()
