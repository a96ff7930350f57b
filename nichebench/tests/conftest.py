import json
import os
import signal
import subprocess
import sys
import textwrap

import platformdirs
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

KERNEL_CACHE_DIRECTORY = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("nichebench")
MODULE_HEADER = "import numpy as np\nimport pytest\nimport nichebench as nb\n"


class Project:
    """A user's project in a temporary directory."""

    def __init__(self, pytester):
        self.pytester = pytester
        self.path = pytester.path

    def write_module(self, source, name="test_it"):
        self.pytester.makepyfile(**{name: MODULE_HEADER + textwrap.dedent(source)})

    def run_pytest(self, *arguments):
        """Run pytest in this process, which is much faster than `spawn_pytest`."""
        return self.pytester.runpytest_inprocess("-p", "no:hypothesispytest", *arguments)

    def spawn_pytest(self, *arguments):
        """Run pytest in a subprocess, for tests of xdist, imports, signals or progress lines."""
        return self.pytester.runpytest_subprocess("-p", "no:hypothesispytest", *arguments, timeout=300)

    def start_python(self, *arguments, **options):
        """Start Python in a new process group. It handles SIGINT even if this process ignores that signal."""
        return subprocess.Popen(
            [sys.executable, *arguments],
            cwd=self.path,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **options,
        )

    @property
    def results(self):
        """The last run's results.json, parsed as strict JSON."""

        def reject_constant(constant):
            raise AssertionError(f"{constant} is not strict JSON")

        return json.loads(self.page_path.with_name("results.json").read_text(), parse_constant=reject_constant)

    @property
    def cases(self):
        """The stored cases, by node id without the file name."""
        return {case["nodeid"].partition("::")[2]: case for case in self.results["claims"]}

    @property
    def values(self):
        """The values of each arm, with the keys of `cases`."""
        return {name: [arm["values"] for arm in case["arms"]] for name, case in self.cases.items()}

    @property
    def page_path(self):
        return self.path / ".nichebench/report/index.html"


@pytest.fixture
def project(pytester, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", KERNEL_CACHE_DIRECTORY)  # the default is under HOME, which pytester changes
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # cached bytecode would hide an edit within the same second
    monkeypatch.setattr("sys.dont_write_bytecode", True)

    def unload_project_modules(snapshot):
        """Unload only the project's modules. pytester unloads all new ones, but extensions cannot be imported twice."""
        for name, module in list(sys.modules.items()):
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(pytester.path)):
                del sys.modules[name]

    monkeypatch.setattr("_pytest.pytester.SysModulesSnapshot.restore", unload_project_modules)
    return Project(pytester)
