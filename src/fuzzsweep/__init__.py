"""Fast, resumable comparisons."""
