"""Reads arrays from files of any size, and compares them. Only these modules import NumPy."""
