"""Run every example in the docs as a new user would, and check its documented output."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
RELEASE_COMMITS = {"0.2.1": "33f460f", "0.3.0": "f407a88"}
RELEASED_PAGES = {  # the pages that have examples
    "0.2.1": ["README.md", *(f"docs/{name}.md" for name in ("ci", "claims", "library", "own-data", "own-parts"))],
    "0.3.0": [
        "README.md",
        "docs/lab/library.md",
        "docs/lab/optima.md",
        "docs/lab/own-data.md",
        "docs/lab/own-parts.md",
        "docs/lab/training.md",
        "docs/results/findings.md",
        "docs/results/hybrids.md",
        "docs/suite/ci.md",
        "docs/suite/claims.md",
        "docs/suite/cli.md",
        "docs/suite/expectations.md",
        "docs/suite/logged.md",
        "docs/suite/running.md",
        "docs/suite/statistics.md",
        "docs/suite/tutorial.md",
    ],
}
CODE_BLOCK_PATTERN = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME_PATTERN = re.compile(r"# (\w+\.(?:py|toml))\n")


def has_examples(page):
    return any(language in ("python", "console") for language, _ in CODE_BLOCK_PATTERN.findall(page.read_text("utf-8")))


@pytest.mark.parametrize("page", list(filter(has_examples, PAGES)), ids=lambda page: page.name)
def test_examples_run_and_print_documented_output(page, project):
    for expected_output, actual_output in run_examples(page.read_text("utf-8"), project.path):
        assert find_missing_lines(expected_output, actual_output) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "page"), [(version, page) for version, pages in RELEASED_PAGES.items() for page in pages]
)
def test_released_examples_still_run(version, page, project):
    command = ["git", "show", f"{RELEASE_COMMITS[version]}:{page}"]
    git_show = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    if git_show.returncode:
        pytest.skip("needs the repository's history")
    list(run_examples(git_show.stdout, project.path))  # asserts each exit status


def run_examples(page_text, directory):
    """Yield (expected output, actual output) for the page's script and for each of its commands.

    A block that begins with a file name is written to that file. The other Python blocks form one script, and `text`
    blocks are its output. Lines that begin with `$ ` are commands; one that ends with `# fails` must exit with 1.
    """
    blocks = CODE_BLOCK_PATTERN.findall(page_text)
    script = "".join(text for language, text in blocks if language == "python" and not FILE_NAME_PATTERN.match(text))
    (directory / "script.py").write_text(script, encoding="utf-8")
    yield "".join(text for language, text in blocks if language == "text"), run_python(["script.py"])
    has_pending_test_file = False
    for language, text in blocks:
        if file_name_match := FILE_NAME_PATTERN.match(text):
            (directory / file_name_match[1]).write_text(text, encoding="utf-8")
            has_pending_test_file |= file_name_match[1].startswith("test_")
        elif language == "console":
            has_pending_test_file = False
            for command, expected_output in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
                yield (
                    expected_output,
                    run_python(["-m", *shlex.split(command, comments=True)], command.endswith("# fails")),
                )
    assert not has_pending_test_file, "a test file needs a command that runs it"


def run_python(arguments, expected_status=0):
    process = subprocess.run([sys.executable, *arguments], capture_output=True, encoding="utf-8")
    assert process.returncode == expected_status, process.stdout + process.stderr
    return process.stdout + process.stderr


def find_missing_lines(expected_output, actual_output):
    """Return the lines of `expected_output` that are absent from `actual_output`.

    Numbers are ignored, since other libraries' rounding depends on their version and on the CPU.
    """

    def strip_numbers_and_whitespace(text):
        return re.sub(r"[-+]?\d[\d.,]*(e[-+]?\d+)?|\s", "", text)

    actual_output = strip_numbers_and_whitespace(actual_output)
    return [line for line in expected_output.splitlines() if strip_numbers_and_whitespace(line) not in actual_output]


def test_missing_output_line_is_detected():
    assert find_missing_lines("2 supported\n1 passed", "3 supported\n1 failed") == ["1 passed"]


def test_reference_matches_current_docstrings():
    rendered = runpy.run_path(str(ROOT / "docs/reference.py"))["render_reference"]()
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == rendered, "run python docs/reference.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    def is_valid_link(path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in list_anchors(target))

    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not is_valid_link(*link)] == []


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", CODE_BLOCK_PATTERN.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
