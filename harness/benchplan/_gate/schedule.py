"""When another pair may be launched, and which of its sides goes first."""

from __future__ import annotations

import math
import random
from collections import deque
from collections.abc import Iterator
from time import monotonic

# The next pair is taken to last as long as the longest of so many before it. Not of all: the
# first often pays for cold caches.
_RECENT_PAIRS = 5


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
