"""A module for each kind of environment. It defines PROVIDER, and names the option."""
