"""Generate docs/reference.md from the docstrings of the public names: python docs/reference.py"""

import inspect
import textwrap
from pathlib import Path

import nichebench as nb

OUTPUT_PATH = Path(__file__).with_suffix(".md")
HEADING = """# Reference

Look here for the arguments of any name in `import nichebench as nb`. This page is built from the docstrings, by
`python docs/reference.py`. The `claim` fixture has the methods of [`Claim`](#claim).
"""
SECTIONS = {  # keyed by module name prefix; the first match applies
    "nichebench.lab.tasks": "The lab: tasks",
    "nichebench.lab.models": "The lab: tasks",
    "nichebench.lab.algorithms.operators": "The lab: operators",
    "nichebench.lab.algorithms": "The lab: algorithms",
    "nichebench.lab.niching": "The lab: niching",
    "nichebench.lab": "The lab: runs and measures",
    "nichebench": "The suite",
}


def format_signature(name, function):
    """Return the signature of `function` without `self` or annotations; the docstrings describe the types."""
    if inspect.isclass(function) and (issubclass(function, Exception) or function is nb.Experiment):
        return name  # users catch or implement these, and do not call them
    parameters = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    return f"{name}{inspect.Signature([p for p in parameters if p.name != 'self'])}"


def format_docstring(heading, public_object):
    return f"{heading}\n{textwrap.indent(inspect.getdoc(public_object), '    ')}"


def render_entry(name, public_object):
    """Return the Markdown section for one public name, including a class's documented methods and properties."""
    parts = [format_docstring(format_signature(f"nb.{name}", public_object), public_object)]
    for key, member in vars(public_object).items() if inspect.isclass(public_object) else ():
        if not key.startswith("_") and member.__doc__ and (isinstance(member, property) or inspect.isfunction(member)):
            parts.append(
                format_docstring(
                    format_signature(f".{key}", member) if inspect.isfunction(member) else f".{key}", member
                )
            )
    lines = "\n\n".join(parts).splitlines()
    return f"### {name}\n\n```text\n" + "\n".join(line.rstrip() for line in lines) + "\n```\n"


def render_reference():
    """Return the Markdown source of the whole page."""
    entries = {title: [] for title in reversed(SECTIONS.values())}
    for name in sorted(nb.__all__, key=str.lower):
        public_object = getattr(nb, name)
        title = next(title for prefix, title in SECTIONS.items() if public_object.__module__.startswith(prefix))
        entries[title].append(render_entry(name, public_object))
    return "\n".join([HEADING, *(f"## {title}\n\n" + "\n".join(texts) for title, texts in entries.items())])


if __name__ == "__main__":
    OUTPUT_PATH.write_text(render_reference(), encoding="utf-8")
