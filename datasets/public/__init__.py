"""Published datasets, read from the user's own copy or from what `fuzzsweep fetch` left."""
