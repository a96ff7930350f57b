"""The `nichebench` command."""

from .commands import main

__all__ = ["main"]
