"""The reading options of the rank command."""

import json
from pathlib import Path

import numpy as np


def test_tensorboard_recipe(run_cli):
    """The scalars plugin's CSV download has these three columns."""
    for model, seed in np.ndindex(2, 3):
        rows = f"1700000000.5,0,{0.5 - model / 10}\n1700000001.5,1,{0.9 + seed + model}\n"
        Path(f"net{model}_seed{seed}.csv").write_text("Wall time,Step,Value\n" + rows)
    arguments = ["rank", "{model}_seed{seed}.csv", "--value", "Value", "--by", "model", "--seed", "seed"]
    for at, expected in (("0", [0.4] * 3), ("best", [0.4] * 3), ("last", [1.9, 2.9, 3.9])):
        assert run_cli(*arguments, "--step", "Step", "--at", at, "--lower-is-better", "--report", "out")[0] == 0
        stored = json.dumps(json.loads(Path("out/results.json").read_text("utf-8")))
        assert f'"name": "net1", "values": {expected}' in stored
    assert "at must be a step" in run_cli(*arguments, "--step", "Step", "--at", "end", "--lower-is-better")[2]


def test_control_is_passed_to_the_comparison(run_cli):
    Path("log.csv").write_text("a,b\n0.5,0.1\n0.6,0.3\n0.9,0.2\n")
    assert run_cli("rank", "log.csv", "--higher-is-better", "--control", "b", "--optimum", "2")[0] == 0
    assert "control must name an algorithm" in run_cli("rank", "log.csv", "--higher-is-better", "--control", "c")[2]
