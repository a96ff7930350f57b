"""Test that cache keys change with every input of a run, since a stale hit is a wrong result."""

import dataclasses
import enum
import functools
import os
import shutil
import subprocess
import sys
import threading
import types
from collections import OrderedDict, namedtuple
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nichebench as nb
from nichebench.execution import identity
from nichebench.execution.cache_keys import compute_keys

TASK, BUDGET = nb.BBOB(1, samples=100, hidden=(4,)), nb.Budget(steps=6)


def compute_run_key(*arm_arguments, version=1):
    return compute_keys(nb.Arm(*arm_arguments, name="one name", version=version)).runs


def define_function(source, **names):
    """Execute `source` as a user's module with the globals `names`, and return its `f`."""
    module = types.ModuleType("users_file")
    vars(module).update(names, functools=functools, dataclasses=dataclasses)
    exec(source, vars(module))
    return module.f


class PrivateState:
    def __init__(self, shift):
        self._shift = shift

    def __call__(self, seed):
        return self._shift


class SlottedState:
    __slots__ = ("shift",)

    def __init__(self, shift):
        self.shift = shift


class EmptyPickleState(PrivateState):
    def __getstate__(self):
        return {}


@dataclasses.dataclass(frozen=True)
class Config:
    shifts: list = dataclasses.field(default_factory=list)


class Size(enum.Enum):
    SMALL, LARGE = 1, 2


def create_local_class(n):
    class Model:
        shift = n

    return Model


def create_helper_module(n):
    module = types.ModuleType("helper")
    module.SHIFT = n
    return module


VALUE_FACTORIES = {
    "dict": lambda n: {"shift": n},
    "nested": lambda n: {"a": [{"b": (n,)}]},
    "a dict's order": lambda n: dict([("a", 1), ("b", 2)][:: (-1) ** n]),
    "ordered dict": lambda n: OrderedDict([("a", 1), ("b", 2)][:: (-1) ** n]),
    "set": lambda n: {"a", "b", n},
    "frozenset": lambda n: frozenset({"a", "b", n}),
    "long array": lambda n: np.where(np.arange(5000) == 2500, n, 0),
    "mask": lambda n: np.ma.masked_equal([1, 2], n),
    "frame": lambda n: pd.DataFrame({"a": ["x", "y"], "b": [0, n]}),
    "generator's state": np.random.default_rng,
    "library class": lambda n: [dict, list][n - 1],
    "library function": lambda n: [np.mean, np.median][n - 1],
    "ufunc": lambda n: [np.sin, np.cos][n - 1],
    "local class": create_local_class,
    "its instance": lambda n: create_local_class(n)(),
    "private attribute": PrivateState,
    "bound method": lambda n: PrivateState(n).__call__,
    "slots": SlottedState,
    "hidden from pickle": EmptyPickleState,
    "dataclass": lambda n: Config([n]),
    "named tuple": namedtuple("Shift", "n"),
    "enum": Size,
    "namespace": lambda n: types.SimpleNamespace(n=n),
    "proxy": lambda n: types.MappingProxyType({"n": n}),
    "closure": lambda n: lambda: n,
    "cached function": lambda n: functools.cache(lambda: n),
    "module": create_helper_module,
    "path": lambda n: Path(f"data{n}"),
    "an arm's part": lambda n: nb.GA(n),
}
CAPTURE_METHODS = {
    "closure": lambda captured: lambda seed: captured,
    "default": lambda captured: lambda seed, captured=captured, f=abs: captured,
    "partial": lambda captured: partial(max, captured),
    "global": lambda captured: define_function(
        "def g(): return CAPTURED\ndef f(seed): return [g() for _ in 'a']", CAPTURED=captured
    ),
}


@pytest.mark.parametrize("capture", CAPTURE_METHODS.values(), ids=CAPTURE_METHODS)
@pytest.mark.parametrize("create_value", VALUE_FACTORIES.values(), ids=VALUE_FACTORIES)
def test_key_depends_on_captured_values(create_value, capture):
    first, second, first_again = (compute_run_key(capture(create_value(n))) for n in (1, 2, 1))
    assert None is not first == first_again != second is not None


def test_keys_are_equal_across_processes():
    code = (
        f"from {__name__} import *; "
        "print([compute_run_key(CAPTURE_METHODS['global'](create(1))) for create in VALUE_FACTORIES.values()])"
    )
    outputs = {
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": n}) for n in "12"
    }
    assert len(outputs) == 1


@pytest.mark.parametrize(
    "source",
    [
        "def f(seed): return seed + {}",
        "def f(seed): return (lambda: {})()",
        "def f(seed): return f(seed - 1) if seed else {}",
        "@functools.cache\ndef g(): return {}\ndef f(seed): return g()",
        "class A:\n  def g(self): return {}\nclass B(A):\n  def __call__(self, seed): return super().g()\nf = B()",
        "class A:\n  @property\n  def g(self): return {}\n  def h(self, seed): return self.g\nf = A().h",
        "class A:\n  @staticmethod\n  def g(): return {}\ndef f(seed): return A.g()",
        "def wrap(g):\n  return functools.wraps(g)(lambda seed: g(seed) * {})\n@wrap\ndef f(seed): return seed",
    ],
)
def test_key_depends_on_code_but_not_line_numbers(source):
    first, second, moved = (
        compute_run_key(define_function(text))
        for text in (source.format(1), source.format(2), "\n# a comment\n" + source.format(1))
    )
    assert None is not first == moved != second


def test_key_depends_only_on_accessed_module_attributes():
    def compute_key_with_helper(source, **values):
        helper = create_helper_module(1)
        vars(helper).update(values)
        return compute_run_key(define_function(source, helper=helper))

    direct, indirect = "def f(seed): return helper.SHIFT", "def f(seed): return vars(helper)"
    assert (
        compute_key_with_helper(direct)
        == compute_key_with_helper(direct, lock=threading.Lock())
        != compute_key_with_helper(direct, SHIFT=2)
    )
    assert compute_key_with_helper(indirect) != compute_key_with_helper(indirect, SHIFT=2)


@pytest.mark.parametrize("decorator", ["numba.njit", "numba.vectorize", "numba.cfunc('f8(f8)')"])
def test_key_depends_on_numba_source_but_not_on_compilation(decorator):
    source = f"import numba\n@{decorator}\ndef g(x): return x + {{}}\ndef f(seed): return g(seed)"
    first, second, compiled = (define_function(source.format(n)) for n in (1, 2, 1))
    assert compiled(1.0) == 2
    assert None is not compute_run_key(first) == compute_run_key(compiled) != compute_run_key(second)


def test_key_covers_annotated_dataclass():
    source = "@dataclasses.dataclass\nclass C:\n  n: int = {}\ndef f(seed: int) -> int: return C().n"
    first, second, first_again = (
        compute_run_key(define_function(source.format(n), __name__=__name__)) for n in (1, 2, 1)
    )
    assert None is not first == first_again != second


@pytest.mark.parametrize("captured", [threading.Lock(), (n for n in "ab")], ids=["lock", "generator"])
def test_unhashable_capture_disables_caching(captured):
    keys = compute_keys(nb.Arm(lambda seed: captured, name="f", version=1))
    assert keys.runs is None
    assert "pickle" in keys.hashing_error


class CustomSharing(nb.Sharing):
    pass


def test_user_component_needs_name_and_version_to_be_cached():
    for arm_arguments in [
        (nb.GA(niching=CustomSharing()), TASK, BUDGET),
        (nb.GA(), nb.Function(sum, 2), BUDGET),
        (abs,),
    ]:
        assert compute_keys(nb.Arm(*arm_arguments)).runs is compute_run_key(*arm_arguments, version=None) is None
        assert len({compute_run_key(*arm_arguments, version=version) for version in (1, 1, 2)}) == 2


def test_key_depends_on_user_niching_objective_and_measure():
    def compute_arm_keys(radius=1, shift=1, column=1):
        cfg = {"shift": shift}, [column]
        task = nb.Function(lambda x, cfg=cfg[0]: x[0] + cfg["shift"], 2)
        measure = partial(lambda columns, run: run.best[columns[0]], cfg[1])
        return compute_keys(
            nb.Arm(nb.GA(niching=CustomSharing(radius)), task, BUDGET, measure=measure, name="n", depends_on=[__file__])
        )

    keys = [compute_arm_keys(), compute_arm_keys(radius=2), compute_arm_keys(shift=2), compute_arm_keys(column=0)]
    assert (len({arm_keys.runs for arm_keys in keys}), len({arm_keys.values for arm_keys in keys})) == (3, 4)


def test_key_depends_on_configuration_and_data():
    x = np.arange(12.0).reshape(6, 2)
    algorithms = [nb.GA(6), nb.GA(7), nb.GASGD(6), nb.SGD(), nb.Adam(), nb.GASGD(6, optimizer=nb.Adam())]
    algorithms += [
        *(nb.GA(6, niching=nb.Sharing(radius)) for radius in (1, 2)),
        nb.Nevergrad("CMA"),
        nb.Nevergrad("DE"),
    ]
    tasks = [nb.BBOB(1), nb.BBOB(1, standardize=False), nb.MNIST(), nb.MNIST(full=True)]
    tasks += [nb.Regression(x + shift, x[:, 0], hidden=hidden) for shift in (0, 1) for hidden in ((2,), (3,))]
    budgets = [BUDGET, nb.Budget(traversals=6), nb.Budget(traversals=6, counting="batch")]
    keys = [compute_keys(nb.Arm(a, t, b)).runs for a in algorithms for t in tasks for b in budgets]
    assert len(set(keys) - {None}) == len(keys)


def test_key_depends_on_library_versions(monkeypatch):
    before = compute_run_key(nb.GA(), TASK, BUDGET), compute_run_key(abs)
    monkeypatch.setattr(identity, "get_library_versions", lambda: {"numpy": "0"})
    assert not {compute_run_key(nb.GA(), TASK, BUDGET), compute_run_key(abs)} & {*before}


def test_keys_depend_only_on_source_that_affects_results(tmp_path):
    shutil.copytree(Path(nb.__file__).parent, tmp_path / "nichebench", ignore=shutil.ignore_patterns("__pycache__"))
    code = (
        "import nichebench as nb, nichebench.lab.backends.numba.codegen.compiler as c; "
        "from nichebench.execution.cache_keys import compute_keys; "
        "keys = compute_keys(nb.Arm(nb.GA(), nb.BBOB(1), nb.Budget(steps=1))); "
        "print(keys.runs.digest, keys.values.digest, c.CACHE_DIRECTORY)"
    )
    outputs = []

    def edit_and_detect_changes(*names):
        """Edit the files `names`; return whether the run key, the value key and the kernel cache directory changed."""
        for name in names:
            with (tmp_path / "nichebench" / name).open("a") as file:
                file.write("\n")
        outputs.append(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split())
        return [old != new for old, new in zip(outputs[-2:][0], outputs[-1], strict=True)]

    edit_and_detect_changes()
    assert (
        edit_and_detect_changes("report/html.py", "plugin/marker.py", "storage/baseline.py", "storage/schema.py")
        == [False] * 3
    )
    assert edit_and_detect_changes("lab/measures/base.py") == [False, True, False]
    assert (
        edit_and_detect_changes("lab/niching/base.py")
        == edit_and_detect_changes("lab/runner/runner.py")
        == [True, True, False]
    )
    assert edit_and_detect_changes("lab/backends/numba/codegen/matmul.py") == [True] * 3
