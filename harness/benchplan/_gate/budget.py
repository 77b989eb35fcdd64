"""What the gate may spend: a case's share of a run's false-alarm rate, its pairs, and its time."""

from __future__ import annotations

import math
import random
from collections import deque
from collections.abc import Iterator
from time import monotonic

DEFAULT_TOLERANCE = 0.05
DEFAULT_FALSE_ALARM_RATE = 0.001
DEFAULT_MAX_PAIRS = 400
DEFAULT_RUN_FALSE_ALARM_RATE = 0.01
# The next pair is taken to last as long as the longest of so many before it. Not of all: the
# first often pays for cold caches.
_RECENT_PAIRS = 5


def case_rate(run_rate: float, cases: int) -> float:
    """Counts up to a power of two, so that a new case seldom changes the others' cache keys."""
    shares = 1 << (cases - 1).bit_length()
    return min(DEFAULT_FALSE_ALARM_RATE, run_rate / shares)


def pair_budget(false_alarm_rate: float) -> int:
    """Keeps the default's power: the pairs that a proof takes grow with the rate's logarithm."""
    growth = math.log(false_alarm_rate) / math.log(DEFAULT_FALSE_ALARM_RATE)
    return math.ceil(DEFAULT_MAX_PAIRS * max(1, growth))


def coin_tosses(max_seconds: float | None, seed: int | None = None) -> Iterator[bool]:
    """Yields whether the control goes first, once for each pair that there is time for.

    The first pair always runs.
    """
    coin = random.Random(seed)
    deadline = math.inf if max_seconds is None else monotonic() + max_seconds
    durations: deque[float] = deque(maxlen=_RECENT_PAIRS)
    while True:
        started = monotonic()
        yield bool(coin.getrandbits(1))
        now = monotonic()
        durations.append(now - started)
        if now + max(durations) >= deadline:
            return
