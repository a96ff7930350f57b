"""Compiles LaTeX output."""

import os
import shutil
import subprocess

import pytest


def compile_latex(body, directory):
    """Compile `body` as paper.tex in `directory`, and return the PDF's text. Without TeX, skip except in CI."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs pdflatex and pdftotext on the PATH")
    source = "\n".join([r"\documentclass{article}\usepackage{booktabs}\begin{document}", body, r"\end{document}"])
    (directory / "paper.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    process = subprocess.run(command, cwd=directory, capture_output=True, encoding="utf-8", errors="replace")
    assert process.returncode == 0, process.stdout[-2000:]
    return subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], cwd=directory, encoding="utf-8")
