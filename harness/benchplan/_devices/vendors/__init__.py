"""A module for each maker of devices. It defines VENDOR."""
