"""Finds a machine's devices, and gives a case sole use of some."""
