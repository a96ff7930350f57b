"""Decides claims, ranks algorithms and classifies findings."""
