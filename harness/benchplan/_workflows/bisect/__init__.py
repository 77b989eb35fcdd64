"""Finds the commits at which a case got slower, or its outputs went wrong."""
