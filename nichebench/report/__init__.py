"""Renders results as HTML, Markdown, LaTeX, CSV and plots."""
