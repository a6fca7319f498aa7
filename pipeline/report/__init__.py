"""Turns results into files for people."""
