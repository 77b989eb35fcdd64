"""Reads YAML files of known keys, with a file, a line and a remedy for each mistake."""
