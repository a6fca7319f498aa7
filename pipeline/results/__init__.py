"""A run on disk, and the tables and rankings that come from it. Nothing here runs a method."""
