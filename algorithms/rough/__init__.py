"""Rough and multi-view methods."""
