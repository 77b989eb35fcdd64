"""Pure functions from obligations, observations and references to a verdict."""
