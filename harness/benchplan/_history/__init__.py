"""Results over many commits: the plain-file store, and the steps and drift in it."""
