"""Niching methods: niche counts, peak identification, and the selection of parents and survivors."""
