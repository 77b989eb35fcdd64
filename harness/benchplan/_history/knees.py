"""Finds where a slope begins. Levels alone would cut it off at their middles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from benchplan._history.segments import Values

# Looking at every commit of a long level would take time as the square of its length.
_MOST_PLACES = 64


class Knee(NamedTuple):
    """The last commit of a flat stretch before a slope.

    Attributes:
        value: That of the flat stretch.
        gain: How much better this fits than a jump does, as a sum of squares.
    """

    commit: int
    value: float
    gain: float


def best_knee(commits: Sequence[int], values: Values, flat: int) -> Knee:
    """Looks among the first `flat` commits, after which the jump would be.

    To find where a slope ends, give the commits newest first.
    """
    as_jump = values[:flat].var() * flat + values[flat:].var() * (len(values) - flat)
    along = np.abs(np.array(commits) - commits[0])
    knees = []
    for at in range(flat - 1, -1, -1 - flat // _MOST_PLACES):
        beyond = np.maximum(along - along[at], 0)
        centred = beyond - beyond.mean()
        levelled = values - beyond * (centred @ values) / (centred @ centred)
        gain = as_jump - levelled.var() * len(values)
        knees.append(Knee(commits[at], float(levelled.mean()), float(gain)))
    return max(knees, key=lambda knee: knee.gain)
