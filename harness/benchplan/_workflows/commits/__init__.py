"""Takes from other commits what a case runs, for `compare` and `bisect`."""
