"""A module for each profiler. It defines PROFILER."""
