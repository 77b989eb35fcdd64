"""How long to warm a function up, and how many calls to time at once.

The runner applies this to a workload in any language; by hand, the script applies it to itself.
"""

from __future__ import annotations

import math
from typing import Callable, NamedTuple

# Long enough to hide the timer, and short enough to fall mostly between interruptions.
_BATCH_SECONDS = 0.0005
_MOST_CALLS = 10**7
# Warm-up is watched in windows, each twice as long as the one before. In turns the first may be
# short, as two sides that are still warming up do so in step.
WINDOW_SECONDS, SHORT_WINDOW_SECONDS = 0.01, 0.001
_LONGEST_WARM_UP_SECONDS = 2.0
# A window that is faster than the one before by less than this ends the warm-up.
_STABLE = 0.02
# Alone, a function gets so many batches; a slow one gets the fewest that fit in the time.
SAMPLES, FEWEST_SAMPLES, SAMPLING_SECONDS = 40, 5, 1.0


class Batch(NamedTuple):
    """The answer to one order. docs/formats.md explains each field, under `ran`."""

    seconds: float
    wall: float
    lead: float = 0.0
    waited: float = 0.0
    arguments: str = ""
    host: float = 0.0
    device: float = 0.0
    whole: bool = False

    @property
    def best_seconds(self) -> float:
        """By the device's clock, if that saw the whole of the calls."""
        return self.device if self.whole else self.seconds


# Takes the numbers of an order: how many calls to make untimed, how many to time, and, only for a
# series that has a reference, which of those to check.
RunBatch = Callable[..., Batch]


class Pace(NamedTuple):
    """`seconds` is what one call takes once it is warm, and `wall` the same with its set-up."""

    calls: int
    seconds: float
    wall: float


def median(values: list[float]) -> float:
    """Importing `statistics` would cost each launch more than its timing does."""
    ordered, middle = sorted(values), len(values) // 2
    return (ordered[middle] + ordered[-1 - middle]) / 2


def warm_up(run: RunBatch, window: float = WINDOW_SECONDS) -> Pace:
    """Runs batches until they stop getting faster."""
    calls, spent, before = 1, 0.0, math.inf
    while True:
        times: list[float] = []
        end = spent + window
        while spent < end or not times:
            batch = run(0, calls)
            # A clock that stands still must not keep this going.
            spent += batch.wall or _BATCH_SECONDS
            if batch.wall < _BATCH_SECONDS / 2 and calls < _MOST_CALLS:
                # No more than tenfold at once, as a coarse clock may have read 0.
                growth = _BATCH_SECONDS / max(batch.wall, _BATCH_SECONDS / 10)
                calls = min(round(calls * growth), _MOST_CALLS)
            else:
                times.append(batch.best_seconds / calls)
        now = median(times)
        if now >= before * (1 - _STABLE) or spent >= _LONGEST_WARM_UP_SECONDS:
            return Pace(calls, min(now, before), batch.wall / calls)
        window, before = 2 * window, now


def sample_alone(run: RunBatch, calls: int) -> list[float]:
    """Returns the seconds of one call, for each batch."""
    samples: list[float] = []
    spent = 0.0
    while len(samples) < (SAMPLES if spent < SAMPLING_SECONDS else FEWEST_SAMPLES):
        batch = run(0, calls)
        samples.append(batch.best_seconds / calls)
        spent += batch.wall
    return samples
