"""Reading and comparing tables of logged runs."""

import json

import numpy as np
import pandas as pd
import pytest

import nichebench as nb
from nichebench.sources import table_parser

TABLE = pd.DataFrame(
    [
        (
            model,
            data,
            seed,
            base_accuracy + gain + seed / 64 + np.random.default_rng([seed, len(model)]).normal(0, 0.001),
        )
        for model, gain in (("resnet", 0.02), ("fcn", 0))
        for data, base_accuracy in (("Adiac", 0.5), ("Größe", 0.7))
        for seed in range(1, 13)
    ],
    columns=["model", "data", "seed", "accuracy"],
)
COLUMNS = {"value": "accuracy", "by": "model", "task": "data", "seed": "seed", "higher_is_better": True}
CSV = TABLE.to_csv(index=False)
HEADER, _, BODY = CSV.partition("\n")
DECIMAL_COMMA_CSV = TABLE.to_csv(index=False, sep=";", decimal=",")
WIDE = TABLE.pivot(index=["data", "seed"], columns="model", values="accuracy")


def get_values(runs):
    return {(name, task): runs[name, task].values for name in ("resnet", "fcn") for task in ("Adiac", "Größe")}


@pytest.fixture
def read_log(tmp_path):
    def read_text(text, name="log.csv", **settings):
        (tmp_path / name).write_bytes(text.encode())
        return nb.read_runs(tmp_path / name, **COLUMNS | settings)

    return read_text


EXPECTED = {key: group.accuracy.tolist() for key, group in TABLE.groupby(["model", "data"])}


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        DECIMAL_COMMA_CSV,
        "\ufeff" + DECIMAL_COMMA_CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        TABLE.to_csv(sep="\t"),
        "sep=;\n" + DECIMAL_COMMA_CSV,
        f"Results, final,,\n\n{HEADER}\n,,,\n{BODY}\n\n",
        CSV.upper(),
        CSV.replace("0.5", "０.５"),
        CSV.replace("resnet", "ResNet", 3).replace(",", " , "),
        f"{CSV}{HEADER}\n",
        TABLE.sample(frac=1, random_state=0).astype({"seed": float}).to_csv(index=False),
    ],
)
def test_csv_dialects_parse_to_same_values(read_log, text):
    assert get_values(read_log(text)) == EXPECTED


def test_all_source_formats_parse_to_same_values(read_log, tmp_path):
    pytest.importorskip("pyarrow")
    TABLE.to_parquet(tmp_path / "log.parquet")
    lines = "\n".join(map(json.dumps, TABLE.to_dict("records")))
    results = [nb.read_runs(source, **COLUMNS) for source in (TABLE, tmp_path / "log.parquet", [TABLE[:9], TABLE[9:]])]
    results += [read_log(lines, "log.jsonl"), nb.read_runs(WIDE, task="data", seed="seed")]
    results.append(read_log(WIDE.to_csv(), by=None, value=["resnet", "fcn"]))
    assert list(map(get_values, results)) == [EXPECTED] * 6


def read_single_column(read_log, *cells, **settings):
    text = "model;accuracy\n" + "".join(f"a;{cell}\n" for cell in cells)
    return read_log(text, task=None, seed=None, **settings)["a"].values


@pytest.mark.parametrize(
    ("cells", "settings", "expected"),
    [
        (["1.234,5", "7", "0,25"], {}, [1234.5, 7, 0.25]),
        (["1,234.5", "1 000", "\u22122e-3"], {}, [1234.5, 1000, -0.002]),
        (["1,234", "2,500"], {"decimal": ","}, [1.234, 2.5]),
        (["93,5 %", "7%"], {}, [0.935, 0.07]),
        (["1", "NaN", "-inf", ""], {"missing": "drop"}, [1, None, None]),
        (["1", "N/A"], {"missing": "diverged"}, [1, None]),
    ],
)
def test_localized_numbers_are_parsed(read_log, cells, settings, expected):
    assert read_single_column(read_log, *cells, **settings) == expected


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["7", "1,234", "2,500"], "row 3 has '1,234'.*decimals or thousands"),
        (["0.5", "0.25", "0,5"], "row 4 has '0,5'.*not a number"),
        (["0.5", "crashed"], "row 3 has 'crashed'"),
        (["50%", "0.5"], "row 3.*percentage"),
        (["1", ""], "1 values are empty.* row 3.*missing='drop'"),
    ],
)
def test_ambiguous_cell_error_names_row(read_log, cells, cause):
    with pytest.raises(ValueError, match=cause):
        read_single_column(read_log, *cells)


@pytest.mark.parametrize(
    ("text", "settings", "cause"),
    [
        (CSV, {"value": "acuracy"}, "no column 'acuracy'; did you mean 'accuracy'"),
        (CSV, {"task": None}, "'resnet', seed 1 appears in rows 2 and 14.*task="),
        (
            CSV + BODY.replace("fcn", "FCN").partition("\n")[2],
            {"duplicates": "last"},
            "'fcn' and 'FCN' differ only in case",
        ),
        (CSV + ",Adiac,99,0.5\n", {}, "row 50 has no value in column 'model'"),
        (CSV + "fcn,Adiac,99,0,5\n", {}, "line 50"),
        (CSV.replace("accuracy", "accuracy,accuracy"), {}, "several columns named"),
        (HEADER, {}, "no results"),
        ("", {}, "empty"),
        ("1,2\n3,4\n", dict.fromkeys(["value", "by", "task", "seed"]), "no header"),
        (WIDE.to_csv(), {"value": None, "by": None, "seed": None}, "is 'seed' an algorithm"),
    ],
)
def test_ambiguous_table_error_names_cause(read_log, text, settings, cause):
    with pytest.raises(ValueError, match=cause):
        read_log(text, **settings)


def test_input_exceeding_limits_is_rejected(read_log, monkeypatch):
    with pytest.raises(ValueError, match=r"limit is 100,000.*step="):
        nb.read_runs(pd.DataFrame({"a": range(100_001)}))
    monkeypatch.setattr(table_parser, "MAX_FILE_BYTES", 100)
    with pytest.raises(ValueError, match="the limit is"):
        read_log(CSV)


def test_notes_report_duplicates_missing_values_and_unequal_counts(read_log):
    runs = read_log(CSV + "fcn,Adiac,1,0.1\nfcn,Adiac,13,\nfcn,Adiac,14,0.2\n", duplicates="last", missing="drop")
    assert runs["fcn", "Adiac"].values == [0.1, *EXPECTED["fcn", "Adiac"][1:], 0.2]
    assert all(text in str(runs.compare()) for text in ("1 empty values were dropped", "1 rows repeated", "from 12"))


CURVES = pd.DataFrame(
    [("a", seed, step, seed + 100 / step if step % 20 == 0 else None) for seed in (1, 2) for step in (100, 10, 20, 40)],
    columns=["model", "seed", "step", "loss"],
)


def test_curve_is_read_at_last_or_requested_step():
    settings = {"value": "loss", "by": "model", "seed": "seed", "step": "step"}
    arm = nb.read_runs(CURVES, **settings)["a"]
    assert (arm.values, arm.curves[0].evaluations, arm.curves[0].values[0]) == ([2, 3], [20, 40, 100], [6, 3.5, 2])
    assert nb.read_runs(CURVES, at=40, **settings)["a"].values == [3.5, 4.5]
    with pytest.raises(ValueError, match="seed 1 has no step 50"):
        nb.read_runs(CURVES, at=50, **settings)
    with pytest.raises(ValueError, match="values are empty"):
        nb.read_runs(CURVES.assign(loss=CURVES.loss.mask(CURVES.index == 0)), **settings)


def test_comparison_aggregates_tasks_and_states_scope_of_each_figure(tmp_path):
    comparison = nb.read_runs(TABLE, **COLUMNS).compare()
    assert comparison.aggregates["mean rank"].to_dict() == {"resnet": 1, "fcn": 2}
    assert comparison.pairs[["task", "a is"]].to_numpy().tolist() == [[t, "better"] for t in ("Adiac", "Größe", "all")]
    assert (comparison.pairs.p < comparison.pairs["plain p"]).all()
    assert 0.5 < comparison.improvement.iloc[0, 2] < 0.7
    assert all(text in comparison.save(tmp_path).read_text() for text in ("these 2 tasks", "tasks like these"))
    assert all(comparison.plot(kind=kind).data for kind in (None, "interquartile", "improvement", "profiles", "ranks"))
    for suffix, signature in ((".pdf", b"%PDF"), (".svg", b"<?xml")):
        comparison.save_plot(tmp_path / f"ranks{suffix}", kind="ranks")
        assert (tmp_path / f"ranks{suffix}").read_bytes().startswith(signature)


def test_lower_is_better_reverses_ranks_and_counts_diverged_run():
    losses = TABLE.assign(accuracy=(1 - TABLE.accuracy).mask(TABLE.index == 0, np.inf))
    results = nb.read_runs(losses, **COLUMNS | {"higher_is_better": False}).compare().aggregates
    assert results["mean rank"].to_dict() == {"resnet": 1, "fcn": 2}
    assert (results.low < results["interquartile mean"]).all()
    assert results.diverged["resnet"] == 1
    with pytest.raises(ValueError, match="higher_is_better"):
        nb.read_runs(losses, **COLUMNS | {"higher_is_better": None}).compare()
