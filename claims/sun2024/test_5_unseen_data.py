"""Tables 3 to 5: losses on 100 test sets. Each set is standardised by its own scaler, as in the thesis's code."""

import pytest

from ..rules import mark_published, negligible_mark
from .arms import MARGIN, POOLS, limit_quick_runs, limit_to_one_quick_look
from .published import TEST_LOSS

pytestmark = negligible_mark

NOT_COMPARABLE = (
    "The published method 2 rows summarise the last test set alone. We follow the text and average all 100, "
    "so the two are not comparable."
)


def parametrize_table_rows(*cases):
    """Parametrize by (function, test method, row a, row b), and mark each case with its published losses."""
    params = []
    for function, method, a, b in cases:
        labels = [f"GA_SGD ({row})" if isinstance(row, str) else f"SGD, {row:,} epochs" for row in (a, b)]
        figures = {label: TEST_LOSS[function][row][method - 1] for label, row in zip(labels, (a, b), strict=True)}
        details = {"runs": 1, "most_runs": POOLS} if method == 1 else {"runs": None, "reading": NOT_COMPARABLE}
        mark = mark_published(figures, **details)
        params.append(pytest.param(function, method, a, b, id=f"F{function}-method{method}-{a}-{b}", marks=mark))
    return pytest.mark.parametrize(("function", "method", "a", "b"), params)


@pytest.mark.claim(
    "By test method 1, GA_SGD with sharing beats SGD",
    "Sun 2024, Tables 3 to 5",
    quick="F3-*-50000 F13-*-50000",
    headline=True,
)
@parametrize_table_rows(*[(function, 1, "sharing", epochs) for function in (3, 7, 13) for epochs in (50_000, 59_689)])
def test_ga_sgd_sharing_wins_test_method_1(claim, thesis, function, method, a, b):
    claim.lower(thesis.build_table_row(function, a, method), thesis.build_table_row(function, b, method))


@pytest.mark.claim("By test method 2, SGD beats GA_SGD", "Sun 2024, Tables 3 to 5", quick="F13-*-plain")
@parametrize_table_rows(
    *[(f, 2, 50_000, variant) for f in (3, 7, 13) for variant in ("plain", "sharing")], (3, 2, 50_000, "dynamic")
)
@limit_quick_runs(20)
def test_sgd_wins_test_method_2(claim, thesis, function, method, a, b):
    claim.lower(thesis.build_table_row(function, a, method), thesis.build_table_row(function, b, method))


@pytest.mark.claim("By test method 2 on F13, GA_SGD is only marginally behind SGD", "Sun 2024, Table 5")
@parametrize_table_rows((13, 2, "plain", 50_000), (13, 2, "sharing", 50_000))
def test_method_2_gap_is_marginal_on_f13(claim, thesis, function, method, a, b):
    claim.equivalent(
        thesis.build_table_row(function, a, method), thesis.build_table_row(function, b, method), margin=MARGIN
    )


@pytest.mark.claim(
    "By test method 2, GA_SGD with sharing beats the longer SGD run", "Sun 2024, Tables 3 and 4", quick="F3-*"
)
@parametrize_table_rows((3, 2, "sharing", 59_689), (7, 2, "sharing", 59_689))
@limit_quick_runs(20)
def test_ga_sgd_sharing_beats_overfitted_sgd(claim, thesis, function, method, a, b):
    claim.lower(thesis.build_table_row(function, a, method), thesis.build_table_row(function, b, method))


@pytest.mark.claim("By either test method, niching helps GA_SGD on F3", "Sun 2024, Table 3", quick="*method2*")
@parametrize_table_rows(*[(3, method, niching, "plain") for method in (1, 2) for niching in ("sharing", "dynamic")])
@limit_to_one_quick_look("*method2*")
def test_niching_helps_ga_sgd_on_test_data(claim, thesis, function, method, a, b):
    claim.lower(thesis.build_table_row(function, a, method), thesis.build_table_row(function, b, method))


@pytest.mark.claim("Past 50,000 epochs, SGD overfits", "Sun 2024, Tables 3 and 4", quick="F3-*")
@parametrize_table_rows((3, 2, 50_000, 59_689), (7, 2, 50_000, 59_689))
@limit_to_one_quick_look()
def test_longer_sgd_overfits(claim, thesis, function, method, a, b):
    claim.lower(thesis.build_table_row(function, a, method), thesis.build_table_row(function, b, method))
