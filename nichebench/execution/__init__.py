"""Computes runs once: the scheduler, the cache and its keys, and worker pools."""
