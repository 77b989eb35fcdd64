"""Says whether a machine can run a plan's platforms, and what to change."""
