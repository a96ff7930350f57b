from concurrent.futures import Executor, Future

import pytest

from nichebench.execution import remote as executors


class FakeWorker(Executor):
    """An executor that simulates a process whose build differs from the client's by `differences`."""

    def __init__(self, monkeypatch, **differences):
        self.monkeypatch, self.differences = monkeypatch, differences

    def submit(self, function, *arguments):
        build, future = executors.get_build_info() | self.differences, Future()
        self.monkeypatch.setattr(executors, "get_build_info", lambda: build)
        future.set_result(function(*arguments))
        return future


def test_worker_with_same_build_runs_job(monkeypatch):
    assert executors.submit(FakeWorker(monkeypatch), lambda: 7).result() == 7


@pytest.mark.parametrize("part", ["nichebench's source", "numpy"])
def test_worker_with_different_build_is_rejected(monkeypatch, part):
    with pytest.raises(RuntimeError, match=f"a worker has {part} 0.1, not "):
        executors.submit(FakeWorker(monkeypatch, **{part: "0.1"}), lambda: 7)


def test_worker_on_another_python_is_rejected_before_unpickling():
    client_build = executors.get_build_info() | {"Python": "3.9 (cpython)", "numpy": "0.1"}
    with pytest.raises(RuntimeError, match=r"a worker has Python 3\.\d+ \(\w+\), not 3\.9 \(cpython\)"):
        executors._compute_remotely(b"not a pickle", client_build)
