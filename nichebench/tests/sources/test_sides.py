import io
import itertools

import numpy as np
import pandas as pd
import pytest

from nichebench.core.arm import BaseArm
from nichebench.core.experiment import Description, Identity, RunRecord
from nichebench.execution.cache import Cache
from nichebench.execution.sampler import Sampler
from nichebench.sources.function import NamedValue
from nichebench.sources.sides import parse_side

VALUES = [3.5, 1.0, 2.0]
NAN_PADDED = pd.concat([pd.Series([100.0] * 8), pd.Series([2.0] * 40)], axis=1)[0]


@pytest.mark.parametrize(
    "convert",
    [tuple, iter, np.array, np.float32, np.float16, np.ma.array, pd.Series, pd.DataFrame, pd.array, lambda v: np.c_[v]],
)
def test_single_column_is_parsed_as_values(convert):
    assert parse_side(convert(VALUES), "a").values == VALUES


@pytest.mark.parametrize(
    ("table", "expected_hint"),
    [
        (pd.DataFrame(np.full((9, 8), 100)), r"8 columns.* a\[0\]"),
        (pd.read_csv(io.StringIO("x,y\n1,2")), r"a\['x'\]"),
        (np.ones((1, 9)), r"a\[:, 0\]"),
    ],
)
def test_multiple_columns_are_rejected_with_selection_hint(table, expected_hint):
    with pytest.raises(ValueError, match=expected_hint):
        parse_side(table, "a")


@pytest.mark.parametrize(
    "values",
    [
        NAN_PADDED,
        NAN_PADDED.to_frame(),
        NAN_PADDED.to_numpy(),
        NAN_PADDED.tolist(),
        NAN_PADDED.convert_dtypes(),
        pd.Series([1, None, 2]),
        np.ma.masked_equal(VALUES, 1),
    ],
)
def test_possibly_missing_values_are_rejected(values):
    with pytest.raises(ValueError, match=r"missing or diverged.*dropna.*fillna"):
        parse_side(values, "a")


def test_diverged_runs_are_preserved():
    assert parse_side(NAN_PADDED.fillna(np.inf), "a").values.count(None) == 32
    assert parse_side([1, np.nan, 2, None, np.nan], "a").values == [1, None, 2, None, None]
    assert parse_side([np.nan] * 20, "a").values == [None] * 20


def test_infinite_iterable_is_rejected():
    with pytest.raises(ValueError, match="1 to 100,000 values"):
        parse_side(itertools.count(), "a")


class CustomExperiment:
    """An implementation of the experiment protocol that is defined outside the package."""

    def describe(self):
        return Description("logged", {})

    def identify(self):
        return Identity("a file's digest")

    def run(self, seed):
        return RunRecord({"accuracy": seed / 10, "loss": 1 / seed}, {"loss": np.array([9, 1 / seed])})


def test_custom_experiment_runs_once_per_seed_for_all_measures(tmp_path):
    computed_flags, arms = [], [BaseArm(CustomExperiment(), NamedValue(name)) for name in ("accuracy", "loss")]
    for _ in range(2):
        accuracy, loss = Sampler(cache=Cache(tmp_path), on_run=computed_flags.append).collect_samples(arms, 2).values()
        assert (accuracy.values, accuracy.curve_label, accuracy.curves) == ([0.1, 0.2], "loss", loss.curves)
        assert (loss.values, loss.curves[0].values) == ([1, 0.5], [[9, 1], [9, 0.5]])
    assert computed_flags == [True, True, False, False]
