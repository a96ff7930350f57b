import os
import shutil

import pytest
from marionette_driver.marionette import Marionette
from playwright.sync_api import sync_playwright

from .suite import CLAIMS


@pytest.fixture(scope="session")
def report_cache():
    return {}


@pytest.fixture
def report_directory(project, report_cache):
    """Return the directory of the sample suite's report, which is generated once for all tests."""
    if not report_cache:
        project.write_module(CLAIMS)
        project.pytester.makefile(
            ".toml", paper='name = "Check"\nown = true\ncalled = "our check"\nnote = "Is it fair?"'
        )
        assert project.spawn_pytest().ret == 0
        report_cache["directory"] = project.page_path.parent
    return report_cache["directory"]


def find_executable(*names):
    """Return the path of the first of `names` on the PATH. Without one, skip the test except in CI."""
    executable = next(filter(None, map(shutil.which, names)), None)
    if not executable and not os.environ.get("CI"):
        pytest.skip(f"needs {names[0]} on the PATH")
    return executable


@pytest.fixture
def open_in_chromium():
    """Yield a function that opens a file in Chromium. A script error or a network request fails the test."""
    chromium = find_executable("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_context(offline=True).new_page()
        errors = []

        def record_network_request(request):
            if not request.url.startswith(("file:", "data:", "blob:")):
                errors.append(request.url)

        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", record_network_request)

        def open_file(path):
            page.goto(path.as_uri())
            page.wait_for_selector("body[data-ready]")
            return page

        yield open_file
    assert errors == []


@pytest.fixture
def firefox(tmp_path):
    """Yield a Marionette session, since Playwright supports only its own build of Firefox."""
    options = {"headless": True, "port": 0, "workspace": str(tmp_path), "gecko_log": str(tmp_path / "gecko.log")}
    browser = Marionette(bin=find_executable("firefox-esr"), **options)
    browser.start_session()
    yield browser
    browser.quit(in_app=False)
    browser.cleanup()
