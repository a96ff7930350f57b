"""Radius and nearest-neighbor queries on a population."""
