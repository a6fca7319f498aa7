"""Metrics against a truth, and indices that need none."""
