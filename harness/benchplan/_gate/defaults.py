"""The gate's options where nobody sets them."""

DEFAULT_TOLERANCE = 0.05
DEFAULT_FALSE_ALARM_RATE = 0.001
DEFAULT_MAX_PAIRS = 100
