"""Turns a run's results into goldens and baselines."""
