"""Activation formulas, and their compilation."""
