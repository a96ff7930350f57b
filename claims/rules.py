"""What counts as an effect. These were fixed before any verdict that rests on them."""

import pytest

NEGLIGIBLE = 0.01

negligible_mark = pytest.mark.claim(negligible=NEGLIGIBLE)


def mark_published(figures, runs, **fields):
    """Return the marker for a paper's two figures. `runs` is the count behind each, or None if ours differ in kind.

    An effect is negligible below 1%, or below half the published gap if that is less.
    """
    a, b = figures.values()
    return pytest.mark.claim(
        published=figures, published_runs=runs, negligible=min(NEGLIGIBLE, abs(a / b - 1) / 2), **fields
    )
