"""Launches the sides of a case under a profiler, and ranks what differs."""
