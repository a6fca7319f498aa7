"""Fuzzy region merging, our own method."""
