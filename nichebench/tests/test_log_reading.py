"""Reading logs: labels, ambiguous tables, curves, path templates, and the formats of common trainers."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nichebench as nb

LONG = {"value": "v", "by": "m", "seed": "s"}
CURVES = LONG | {"step": "e", "higher_is_better": False}


@pytest.fixture(autouse=True)
def _change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_file(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")
    return name


def read_values(source, **settings):
    runs = nb.read_runs(source, **settings)
    if runs.tasks:
        return {(name, task): runs[name, task].values for name in runs for task in runs.tasks}
    return {name: runs[name].values for name in runs}


def build_curves(**curves_by_model):
    rows = [
        (model, seed, epoch, value)
        for model, curves in curves_by_model.items()
        for seed, curve in enumerate(curves)
        for epoch, value in enumerate(curve)
    ]
    return pd.DataFrame(rows, columns=list("msev"))


@pytest.mark.parametrize("first_empty_epoch", [1, 3, 5])
def test_curve_that_turns_nan_is_never_read_at_last_finite_value(first_empty_epoch):
    table = build_curves(bad=[[0.3] * first_empty_epoch + [np.nan] * (6 - first_empty_epoch)] * 2, good=[[0.5] * 6] * 2)
    expected = {"bad": [None, None], "good": [0.5, 0.5]}
    for at in (None, "last", 5):
        assert read_values(table, **CURVES, at=at, missing="diverged") == expected
        with pytest.raises(ValueError, match=r"'bad', seed 0.*missing='diverged'"):
            nb.read_runs(table, **CURVES, at=at)
    assert read_values(write_file("log.csv", table.to_csv(na_rep="nan")), **CURVES) == expected
    assert "No run of bad is left." in nb.read_runs(table, **CURVES, missing="drop").notes


def test_nan_tail_is_detected_without_a_complete_run():
    table = build_curves(bad=[[0.4, 0.3, np.nan, np.nan, np.nan]] * 2)
    assert read_values(table, **CURVES, missing="diverged") == {"bad": [None, None]}


@pytest.mark.parametrize(
    ("settings", "expected", "note"),
    [
        ({"at": "last"}, [2, 5], "end at steps from 1 to 3"),
        ({"at": "best"}, [1, 5], "read at its best"),
        ({"at": 1}, [3, 5], ""),
        ({"missing": "drop"}, [2], "1 run ended early.*dropped"),
        ({"missing": "diverged"}, [2, None], "1 run ended early.*diverged"),
        ({"missing": "diverged", "at": 2}, [1, None], "1 run ended early.*diverged"),
    ],
)
def test_run_that_was_cut_short_needs_at_or_missing(settings, expected, note):
    table = build_curves(a=[[4, 3, 1, 2], [6, 5]])
    with pytest.raises(ValueError, match=r"seed 1 was cut short at step 1 of 3.*at=.*missing="):
        nb.read_runs(table, **CURVES)
    runs = nb.read_runs(table, **CURVES, **settings)
    assert runs["a"].values == expected
    assert re.search(note, " ".join(runs.notes))


def test_tasks_may_have_different_lengths():
    table = pd.concat([build_curves(a=[[3, 2]]).assign(t="x"), build_curves(a=[[3, 2, 1]]).assign(t="y")])
    assert read_values(table, **CURVES, task="t") == {("a", "x"): [2], ("a", "y"): [1]}


def test_run_is_read_at_best_step_of_column_on_other_rows():
    text = "m,s,e,v,val\na,1,0,7,\na,1,0,,0.5\na,1,1,8,\na,1,1,,0.2\na,1,2,9,\na,1,2,,0.9\na,1,,,\n"
    path = write_file("log.csv", text)
    assert [read_values(path, **CURVES, **at)["a"] for at in ({}, {"at_min": "val"}, {"at_max": "val"})] == [
        [9],
        [8],
        [9],
    ]
    with pytest.raises(ValueError, match="no value at step 1, where 'val' is best"):
        nb.read_runs(write_file("log.csv", text.replace("8", "")), **CURVES, at_min="val")


def test_notes_show_in_summary_and_report(project):
    project.write_module(
        """
        import pandas as pd
        rows = [(m, t, s, e, s - ord(m)) for m in "ab" for t in "xy" for s in range(8) for e in range(2 + s % 2)]
        table = pd.DataFrame(rows, columns=list("mtsev"))
        runs = nb.read_runs(table, value="v", by="m", task="t", seed="s", step="e", at="last")
        def test_all(claim): claim.higher(runs["a"], runs["b"])
        def test_one(claim): claim.higher(runs["a", "x"], runs["b", "x"])
        """
    )
    note = "Runs on one task end at steps from 1 to 2"
    assert project.run_pytest().stdout.str().count(f"note: {note}") == 2
    assert project.page_path.read_text("utf-8").count(f"<b>Note:</b> {note}") == 2


def test_labels_are_text():
    labels = ["10", "100", "1,000", "10,000", "1.000", "1", "1.0", "1.10", "1.1", "007", "NA", "None"]
    table = pd.DataFrame({"m": labels, "s": 1, "v": range(len(labels))})
    assert nb.read_runs(write_file("long.csv", table.to_csv()), **LONG).names == labels
    assert read_values(write_file("wide.csv", "gpt-4,gpt-4.1\n0.5,0.75\n")) == {"gpt-4": [0.5], "gpt-4.1": [0.75]}


def test_empty_and_nested_settings_are_labels():
    table = pd.DataFrame({"m": ["sgd", "adam"] * 2, "momentum": [0.9, None] * 2, "v": range(4)})
    assert nb.read_runs(table, value="v", by=["m", "momentum"]).names == ["sgd, 0.9", "adam"]
    assert nb.read_runs(table, value="v", by="momentum").names == ["0.9", "(empty)"]
    table = pd.DataFrame({"a": [1, None], "b": [None, 1], "v": [1, 2]})
    assert nb.read_runs(table, value="v", by=["a", "b"]).names == ["a=1", "b=1"]
    rows = [{"m": {"a": 1, "b": [2]}, "v": 1}, {"m": {"b": [2], "a": 1}, "v": 2}]
    for source in (pd.DataFrame(rows), write_file("log.json", json.dumps(rows))):
        assert read_values(source, value="v", by="m") == {'{"a": 1, "b": [2]}': [1, 2]}


@pytest.mark.parametrize("separator", [";", "\t"])
def test_point_that_may_group_thousands_needs_decimal(separator):
    path = write_file("log.csv", "a;b\n1.497;797\n1.502;803\n".replace(";", separator))
    with pytest.raises(ValueError, match=r"row 2 has '1\.497'.*decimal="):
        nb.read_runs(path)
    assert read_values(path, decimal=",") == {"a": [1497, 1502], "b": [797, 803]}
    assert read_values(path, decimal=".")["a"] == [1.497, 1.502]


@pytest.mark.parametrize(
    ("text", "settings", "cause"),
    [
        ("m,s,v\na,1,1\na,2,3\na,mean,2\na,max,3\n", LONG, r"'mean' \(row 4\), 'max' \(row 5\)"),
        ("s,a\n1,1\n2,3\nMittelwert,2\n", {"seed": "s"}, r"'Mittelwert' \(row 4\)"),
        ("t,a\niris,1\nwine,3\nAverage,2\n", {"task": "t"}, r"'Average' \(row 4\)"),
        ("m,v\na,1\nb,3\nTotal,4\n", {"by": "m", "value": "v"}, r"'Total' \(row 4\)"),
        ("a,a\n0.5,0.6\n", {}, "several columns named 'a'"),
        ("CV_split,a\n0,0.5\n1,0.7\n", {}, "is 'CV_split' an algorithm"),
        ("a,trainer/global_step\n0.5,100\n0.7,230\n", {}, "is 'trainer/global_step' an algorithm"),
        ("a,k\n0.5,10\n0.7,20\n0.1,30\n0.2,10\n", {}, "is 'k' an algorithm"),
        ("name,a\niris,0.5\nwine,0.7\n", {}, "is 'name' an algorithm.*task="),
        (",a,b\niris,0.5,0.6\nwine,0.7,0.8\n", {}, "'iris'.*task='Unnamed: 0'"),
        (",a,b\niris,0.5,0.6\nwine,0.7,0.8\n", {"value": ["a", "b"]}, "'iris'.*task='Unnamed: 0'"),
        ("t,0,1,2\niris,0.5,0.6,0.7\n", {"task": "t"}, "may be runs.*path template"),
        ("m,recall,loss\na,0.5,0.6\n", {"by": "m"}, "value= must name.*'recall'"),
        ("m,recall,loss\na,0.5,0.6\n", {"by": "m", "value": ["recall", "loss"]}, "value= must name"),
        ("m,top1,top5\na,0.5,0.6\n", {"by": "m", "value": ["top1", "top5"]}, "value= must name"),
        ("e,v\n0,0.5\n", {"value": "v", "step": "e"}, "seed=.*path template"),
    ],
)
def test_row_or_column_without_role_is_an_error(text, settings, cause):
    with pytest.raises(ValueError, match=cause):
        nb.read_runs(write_file("log.csv", text), **settings)


def test_unnamed_column_and_index_can_be_tasks():
    table = pd.DataFrame({"a": [0.5, 0.7]}, index=["iris", "wine"])
    with pytest.raises(ValueError, match="task='Unnamed: 0'"):
        nb.read_runs(table)
    for source in (table, write_file("log.csv", "Results, final\n" + table.to_csv())):
        assert read_values(source, task="Unnamed: 0") == {("a", "iris"): [0.5], ("a", "wine"): [0.7]}


@pytest.mark.parametrize("title", ["Results, final", "Results, final, v2", "Results,\n", "# a; b", "Exported,2024"])
def test_title_above_wide_table_is_skipped(title):
    assert read_values(write_file("log.csv", f"{title}\na,b\n0.5,0.25\n0.75,1\n")) == {"a": [0.5, 0.75], "b": [0.25, 1]}


def test_single_column_with_decimal_commas_is_not_split():
    assert read_values(write_file("log.csv", "a\n0,5\n0,25\n")) == {"a": [0.5, 0.25]}


def test_late_nested_metric_and_large_unused_cell_are_read():
    rows = [{"m": "a", "s": 1, "e": epoch} for epoch in range(150)] + [{"m": "a", "s": 1, "e": 150, "val": {"v": 2}}]
    path = write_file("log.jsonl", "\n".join(map(json.dumps, rows)))
    assert read_values(path, **CURVES | {"value": "val.v"}) == {"a": [2]}
    assert read_values(write_file("log.csv", f'Title\nm,s,note,v\na,1,"{"x" * 150_000}",2\n'), **LONG) == {"a": [2]}


@pytest.mark.parametrize("cell", ["1.797e308", "-1.7976931348623157e+308", "3.4028235e38", "1e200"])
def test_clipped_infinity_is_diverged(cell):
    assert read_values(write_file("log.csv", f"a\n0.5\n{cell}\n")) == {"a": [0.5, None]}
    assert read_values(pd.DataFrame({"a": [0.5, float(cell)]})) == {"a": [0.5, None]}


def test_workbook_is_read_from_sheet_with_required_columns():
    table = pd.DataFrame({"m": ["a", "a", 10], "s": [1, 2, 1], "v": [1.497, "0,5", 797]})
    with pd.ExcelWriter("log.xlsx") as writer:
        pd.DataFrame({"about": ["text"]}).to_excel(writer, sheet_name="About")
        table.to_excel(writer, sheet_name="Runs", startrow=2, startcol=1)
        table.rename(columns={"v": "w"}).to_excel(writer, sheet_name="Other")
    assert read_values("log.xlsx", **LONG) == {"a": [1.497, 0.5], "10": [797]}
    with pytest.raises(ValueError, match=r"\['Runs', 'Other'\].*sheet="):
        nb.read_runs("log.xlsx", value="s", by="m")
    assert read_values("log.xlsx", value="s", by="m", sheet="Other") == {"a": [1, 2], "10": [1]}
    with pytest.raises(ValueError, match=r"cannot read text\.xlsx"):
        nb.read_runs(write_file("text.xlsx", "a,b\n"))


def test_merged_cell_labels_each_row_that_it_spans():
    table = pd.DataFrame({"m": list("aabb"), "s": [1, 2, 1, 2], "v": [0.5, 0.6, 0.7, 0.8]})
    table.set_index(["m", "s"]).to_excel("log.xlsx", merge_cells=True)
    assert read_values("log.xlsx", **LONG) == {"a": [0.5, 0.6], "b": [0.7, 0.8]}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("log.csv", "e,v\n0,9\n1,VALUE\n"),
        ("log.jsonl", '{"e": 0, "v": 9}\n\n{"e": 1, "v": VALUE}\n'),
        ("log.json", '[{"e": 0, "v": 9},\n {"e": 1, "v": VALUE}]'),
        ("log.json", '{"e": [0, 1],\n "v": [9, VALUE], "layers": [1, 2, 3]}'),
        ("log.json", '{"e": 1, "log_history": [{"e": 0, "v": 9}, {"e": 1, "v": VALUE}]}'),
        ("log.json", '{"e": {"0": 0, "1": 1}, "v": {"0": 9, "1": VALUE}}'),
        ("log.json", '{\n "e": 1,\n "v": VALUE\n}'),
    ],
)
def test_template_fields_become_columns(name, text):
    for model, seed, value in (("a_1", 10, "1"), ("a_1", 2, "2"), ("b[x]", 2, "NaN")):
        write_file(f"runs/{model}/seed{seed}/{name}", text.replace("VALUE", value))
    assert read_values(f"runs/{{m}}/seed{{s}}/{name}", **CURVES) == {"a_1": [2, 1], "b[x]": [None]}


def test_template_errors_name_cause():
    write_file("res_net_1.csv", "e,v\n0,2\n1,1\n")
    write_file("res_net_2.csv", "e,v\n0,2\n1,oom\n")
    with pytest.raises(ValueError, match=r"matches the template as.*\{s:d\}"):
        nb.read_runs("{m}_{s}.csv", **CURVES)
    with pytest.raises(ValueError, match=r"row 3 of res_net_2\.csv has 'oom'"):
        nb.read_runs("{m}_{s:d}.csv", **CURVES)
    with pytest.raises(ValueError, match="field 's' has no role"):
        nb.read_runs("{m}_{s:d}.csv", value="v", by="m")
    with pytest.raises(ValueError, match="'e' is both a column and a field"):
        nb.read_runs("{m}_{e:d}.csv", value="v", by="m", seed="e")
    with pytest.raises(ValueError, match="no column 'w'"):
        nb.read_runs("{m}_{s:d}.csv", **CURVES | {"value": "w"})
    with pytest.raises(FileNotFoundError, match="no file matches"):
        nb.read_runs("{m}/{s}.csv", **CURVES)
    with pytest.raises(ValueError, match=r"one algorithm named 'v'.*path template"):
        nb.read_runs(["res_net_1.csv", "res_net_1.csv"], value="v")


@pytest.mark.parametrize("text", ["", "e,v\n", "e,train\n0,1\n"])
def test_file_without_the_value_is_a_missing_run(text):
    write_file("a/1.csv", "e,v\n0,2\n1,1\n")
    write_file("a/2.csv", text)
    with pytest.raises(ValueError, match="'a', seed 2 has no value"):
        nb.read_runs("{m}/{s}.csv", **CURVES)
    assert read_values("{m}/{s}.csv", **CURVES, missing="diverged") == {"a": [1, None]}


def test_columns_of_a_file_per_algorithm_are_its_runs():
    write_file("a_accuracy.csv", "folds:,0,1\niris,0.5,0.6\nwine,0.7,0.8\n")
    write_file("b_accuracy.csv", "folds:,1,0\niris,0.2,0.1\nwine,0.4,0.3\n")
    runs = nb.read_runs("{m}_accuracy.csv", by="m", task="folds:")
    assert (runs["a", "wine"].values, runs["b", "iris"].values) == ([0.7, 0.8], [0.1, 0.2])
    assert runs["b", "iris"].seed_labels == ("0", "1")


def test_lightning_recipe():
    """CSVLogger writes sorted columns, a row per logging call, and the test metrics one epoch after the last."""
    text = "epoch,step,test_acc,train_loss,val_acc,val_loss\r\n"
    for epoch, (accuracy, loss) in enumerate([(0.5, 0.9), (0.7, 0.3), (0.8, 0.4)]):
        text += f"{epoch},{100 * epoch + 49},,1.5,,\r\n{epoch},{100 * epoch + 99},,1.2,,\r\n"
        text += f"{epoch},{100 * epoch + 99},,,{accuracy},{loss}\r\n"
    write_file("logs/mlp/version_0/metrics.csv", text + "3,300,0.75,,,\r\n")
    template, roles = "logs/{model}/version_{seed}/metrics.csv", {"by": "model", "seed": "seed"}
    assert read_values(template, **roles, value="val_acc", step="epoch") == {"mlp": [0.8]}
    assert read_values(template, **roles, value="val_acc", step="epoch", at_min="val_loss") == {"mlp": [0.7]}
    assert read_values(template, **roles, value="test_acc") == {"mlp": [0.75]}


def test_stable_baselines3_recipe_with_uneven_steps():
    """CSVOutputFormat orders its columns arbitrarily, and writes evaluations on their own rows."""
    header = "time/total_timesteps,rollout/ep_rew_mean,eval/mean_reward\n"
    write_file("logs/ppo/1/progress.csv", header + "4096,1.0,\n5000,,7.0\n8192,2.0,\n10000,,8.0\n10240,3.0,\n")
    header = "rollout/ep_rew_mean,eval/mean_reward,time/total_timesteps\n"
    write_file("logs/sac/1/progress.csv", header + "4.0,,3100\n,5.0,5000\n5.0,,6400\n6.0,,9300\n,9.0,10000\n")
    template = "logs/{model}/{seed}/progress.csv"
    roles = {"by": "model", "seed": "seed", "step": "time/total_timesteps"}
    assert read_values(template, **roles, value="eval/mean_reward") == {"ppo": [8], "sac": [9]}
    assert read_values(template, **roles, value="rollout/ep_rew_mean") == {"ppo": [3], "sac": [6]}
    runs = nb.read_runs(template, **roles, value="rollout/ep_rew_mean", at=9000)
    assert (runs["ppo"].values, runs["sac"].values) == ([2], [5])
    assert runs.notes == ["2 runs logged no value at step 9000, so the last one before it is read."]
