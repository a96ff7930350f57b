"""Settings that have one value in the quick profile and another in the paper profile."""

from typing import TypeVar

T = TypeVar("T")
Reductions = dict[str, tuple[str, str]]  # each setting's quick value and paper value, as text


class Profile:
    """`budget` is the profile's name, and `reductions` records the settings that it reduced."""

    def __init__(self, budget: str) -> None:
        self.budget = budget
        self.reductions: Reductions = {}

    def setting(self, name: str, *, quick: T, paper: T) -> T:
        """Return the value for this profile. The report shows it beside the paper's value, where they differ.

        Args:
            name: The setting's name in the report.
            quick: Its reduced value.
            paper: Its value in the paper.
        """
        if self.budget == "paper":
            return paper
        if _format_setting(quick) != _format_setting(paper):
            self.reductions[str(name)] = _format_setting(quick), _format_setting(paper)
        return quick


def _format_setting(value: object) -> str:
    if isinstance(value, tuple | list):
        return ", ".join(map(_format_setting, value))
    return f"{value:,}" if type(value) is int else str(value)
