"""Shares the false-alarm rate of a whole run among its cases."""

from __future__ import annotations

import math

from benchplan._gate.defaults import DEFAULT_FALSE_ALARM_RATE, DEFAULT_MAX_PAIRS


def case_rate(run_rate: float, cases: int) -> float:
    """Counts up to a power of two, so that a new case seldom changes the others' cache keys."""
    shares = 1 << (cases - 1).bit_length()
    return min(DEFAULT_FALSE_ALARM_RATE, run_rate / shares)


def pair_budget(false_alarm_rate: float) -> int:
    """Keeps the default's power: the pairs that a proof takes grow with the rate's logarithm."""
    growth = math.log(false_alarm_rate) / math.log(DEFAULT_FALSE_ALARM_RATE)
    return math.ceil(DEFAULT_MAX_PAIRS * growth)
