"""A module for each way to launch a case. It defines SAMPLER."""
