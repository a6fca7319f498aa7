"""Doing it: `results`, then `execute`, then `report`, with the commands on top."""
