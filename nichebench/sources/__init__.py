"""Sides of claims from functions, sequences and tables."""
