import pytest

from nichebench.execution import resources


@pytest.mark.parametrize(
    ("cgroup_list", "limits"),
    [
        ("0::/", {"memory.max": 4000}),
        ("0::/job/step", {"job/memory.max": 4000, "job/step/memory.max": "max"}),
        ("5:cpu:/other\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 4000, "other/memory.max": 1}),
    ],
    ids=["container", "batch job", "version 1"],
)
def test_memory_limit_is_read_from_cgroup(tmp_path, monkeypatch, cgroup_list, limits):
    for name, content in (limits | {"cgroup": cgroup_list}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(resources, "CGROUP_LIST", tmp_path / "cgroup")
    monkeypatch.setattr(resources, "CGROUP_ROOT", tmp_path)
    assert resources.get_memory_limit.__wrapped__() == 4000


def test_auto_worker_count_respects_cpu_quota_unless_overridden(project, monkeypatch):
    project.pytester.makepyfile("def test_it(): assert 1")
    monkeypatch.delenv("PYTEST_XDIST_AUTO_NUM_WORKERS", raising=False)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # read together with the container's quota
    project.spawn_pytest("-n", "auto").stdout.fnmatch_lines(["1 worker *"])
    project.pytester.makeconftest("def pytest_xdist_auto_num_workers(): return 3")
    project.spawn_pytest("-n", "auto").stdout.fnmatch_lines(["3 workers *"])
