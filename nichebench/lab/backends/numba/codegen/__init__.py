"""Compilation, vector instructions, memory layout and threads."""
