"""Launches the sides of a case, as often as a verdict needs, and records each launch."""
