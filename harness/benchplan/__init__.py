"""Runs benchmark plans. Only `benchplan.bench` and `benchplan.gate` are public."""

__version__ = "0.1.0"
