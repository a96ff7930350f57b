"""`--nichebench-pilot`: forecasts a claim's expected verdicts from seeds that no reported verdict uses."""

from collections.abc import Sequence

from ..analysis.kinds import ClaimKind
from ..analysis.pairing import build_layout
from ..analysis.sequential import get_fixed_size, run_sequential_test
from ..core.sample import AnySample
from ..execution.sampler import Sampler
from ..sources.sides import collect_samples
from ..stats import VERDICTS
from ..stats.forecast import Forecast, forecast_verdicts
from ..stats.sequential import StoppingRule
from .expectations import Expectation

MIN_FIRST_SAMPLE_SIZE = 5
MIN_LAST_SAMPLE_SIZE = 11  # a pilot may use more runs than a claim with a lower cap


def forecast_expectation(claim: ClaimKind, sampler: Sampler, rule: StoppingRule) -> Expectation:
    """Add runs until a single verdict is forecast, or up to the last look. The pilot's own verdict is included."""
    if get_fixed_size(claim) is not None or claim.hypothesis.is_deterministic:
        verdict = run_sequential_test(claim, sampler, rule).analysis.verdict
        return Expectation((verdict,), f"The given values leave the claim {verdict}.")
    analysis = run_sequential_test(claim, sampler, rule).analysis
    sample_sizes = (*rule.sample_sizes, max(rule.sample_sizes[-1], MIN_LAST_SAMPLE_SIZE))
    for run_count in sorted({max(size, MIN_FIRST_SAMPLE_SIZE) for size in sample_sizes}):
        verdicts, effect = _forecast_pairs(
            claim, collect_samples(sampler, claim.sides, claim.direction, run_count), rule
        )
        if len(verdicts) == 1:
            break
    summary = "the arms were identical seed by seed" if analysis.cause == "identical" else _describe_effect(effect)
    if len(claim.hypotheses) > 1:
        summary += " for the weakest pair"
    reason = f"In a pilot of {run_count} runs from seed {sampler.first_seed:,}, {summary}."
    expected_verdicts = {*verdicts, analysis.verdict}
    return Expectation(tuple(verdict for verdict in VERDICTS if verdict in expected_verdicts), reason)


def _forecast_pairs(claim: ClaimKind, samples: Sequence[AnySample], rule: StoppingRule) -> tuple[set[str], float]:
    """Return the verdicts that the conjunction of the claim's pairs may get, and the smallest effect among them."""

    def forecast_each(pair_rule: StoppingRule) -> list[Forecast]:
        looks = pair_rule.plan_looks(claim.hypothesis.design)
        pairs = [(samples[a], samples[b], hypothesis) for (a, b), hypothesis in claim.hypotheses.items()]
        return [
            forecast_verdicts(a.to_array(), b.to_array(), build_layout(a, b), hypothesis, looks)
            for a, b, hypothesis in pairs
        ]

    forecasts, corrected = forecast_each(rule), forecast_each(rule.split_alpha(len(claim.hypotheses)))
    effect = min(forecast.effect for forecast in forecasts)
    if any(forecast.verdicts == ("contradicted",) for forecast in corrected):
        return {"contradicted"}, effect
    if all(forecast.verdicts == ("supported",) for forecast in forecasts):
        return {"supported"}, effect
    verdicts = {"inconclusive"}
    if all("supported" in forecast.verdicts for forecast in forecasts):
        verdicts.add("supported")
    if any("contradicted" in forecast.verdicts for forecast in corrected):
        verdicts.add("contradicted")
    return verdicts, effect


def _describe_effect(effect: float) -> str:
    distance = f"{abs(effect):.1f} standard deviations" if abs(effect) < 100 else "far"
    return f"the effect lay {distance} {'inside' if effect > 0 else 'outside'} the claimed region"
