"""The gate's defaults, and each case's share of a run's false-alarm rate and pairs."""

from __future__ import annotations

import math

DEFAULT_TOLERANCE = 0.05
DEFAULT_FALSE_ALARM_RATE = 0.001
DEFAULT_MAX_PAIRS = 400
DEFAULT_RUN_FALSE_ALARM_RATE = 0.01


def case_rate(run_rate: float, cases: int) -> float:
    """Counts up to a power of two, so that a new case seldom changes the others' cache keys."""
    shares = 1 << (cases - 1).bit_length()
    return min(DEFAULT_FALSE_ALARM_RATE, run_rate / shares)


def pair_budget(false_alarm_rate: float) -> int:
    """Keeps the default's power: the pairs that a proof takes grow with the rate's logarithm."""
    growth = math.log(false_alarm_rate) / math.log(DEFAULT_FALSE_ALARM_RATE)
    return math.ceil(DEFAULT_MAX_PAIRS * max(1, growth))
