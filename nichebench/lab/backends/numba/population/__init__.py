"""Crossover, mutation and other operations on a population."""
