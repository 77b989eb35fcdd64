"""Makes waivers, and finds those that are spent."""
