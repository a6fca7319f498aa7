"""Feature extractors and filters."""
