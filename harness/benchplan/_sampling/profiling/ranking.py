"""Sets two profiles side by side."""

from __future__ import annotations

import math
from collections import Counter, defaultdict

from benchplan._model.explanation import Part
from benchplan._sampling.profiling.profiler import Cost, Profile, Spot

_MOST_GROWN, _MOST_SHRUNK = 15, 5
# Of the whole time.
_LEAST_SHARE = 0.005
# Counts of samples scatter by their square root; a difference must be so many times that.
_LEAST_DEVIATIONS = 3


def ranked(treatment: Profile, control: Profile | None, sample_seconds: float = 0.0) -> list[Part]:
    """Returns what grew, the most first, and then what shrank most."""
    old = _following_moves(control or {}, treatment)
    wholes: defaultdict[str, float] = defaultdict(float)
    for spot, cost in (treatment if control is None else old).items():
        wholes[spot.series] += cost.seconds
    parts = []
    for spot in {**treatment, **old}:
        # A series that the control lacks has nothing to be held against.
        if whole := wholes[spot.series]:
            before, after = old.get(spot, Cost(0.0)), treatment.get(spot, Cost(0.0))
            scatter = math.sqrt((before.seconds + after.seconds) * sample_seconds)
            if control and abs(after.seconds - before.seconds) < _LEAST_DEVIATIONS * scatter:
                continue
            counted = control is not None and (before.calls or after.calls)
            part = Part(
                spot.name,
                spot.kind,
                spot.series or spot.file,
                None if control is None else before.seconds,
                after.seconds,
                (after.seconds - before.seconds) / whole,
                [before.calls or 0, after.calls or 0] if counted else [],
            )
            parts.append(part)
    parts.sort(key=lambda part: -part.share)
    grown = [part for part in parts if part.share >= _LEAST_SHARE]
    shrunk = [part for part in parts if part.share <= -_LEAST_SHARE]
    return grown[:_MOST_GROWN] + shrunk[-_MOST_SHRUNK:]


def _following_moves(old: Profile, new: Profile) -> Profile:
    """Pairs a function with its namesake in another file, as in a program of another name."""
    left = [spot for spot in old if spot not in new]
    came = [spot for spot in new if spot not in old]
    counts = Counter(_anywhere(spot) for spot in left)
    arrivals = Counter(_anywhere(spot) for spot in came)
    homes = {_anywhere(spot): spot for spot in came}
    moves = {
        spot: homes[_anywhere(spot)]
        for spot in left
        if counts[_anywhere(spot)] == arrivals[_anywhere(spot)] == 1
    }
    return {moves.get(spot, spot): cost for spot, cost in old.items()}


def _anywhere(spot: Spot) -> Spot:
    return spot._replace(file="")
