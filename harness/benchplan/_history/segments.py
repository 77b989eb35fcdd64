"""Cuts one metric's values over commits into stretches of one level each.

Here and in the modules that build on this, values are logarithms, turned so that higher is worse.
No threshold depends on the unit.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

# Levels that are closer than this are not worth telling apart, however quiet the metric is.
_LEAST_NOISE = 0.005
_DEVIATIONS_PER_MAD = 1.4826
# In variances: the most that an outlier costs, and the price of a cut. Two outliers pay for one.
_OUTLIER_COST, _CUT_COST = 9.0, 16.0
# Breaks the tie for an outlier beside a cut, in favour of the nearer level.
_TIE_BREAK = 0.01


def propose_cuts(values: Values) -> list[int]:
    """Returns where new levels begin, in the cheapest fit. Some may be no more than noise."""
    noise = _noise(values)
    levels = np.unique(np.round(values / noise * 2)) * noise / 2
    # For each level, the cheapest fit so far that ends on it, and where that stretch began.
    costs, began = np.zeros(len(levels)), np.zeros(len(levels), dtype=int)
    last_stretch = []
    for index, value in enumerate(values):
        after_a_cut = costs.min() + _CUT_COST
        began[costs > after_a_cut] = index
        distance = np.abs(levels - value)
        misfit = np.minimum((distance / noise) ** 2, _OUTLIER_COST)
        costs = np.minimum(costs, after_a_cut) + misfit + _TIE_BREAK * np.arctan(distance)
        last_stretch.append(int(began[costs.argmin()]))
    cuts = [len(values)]
    while start := last_stretch[cuts[-1] - 1]:
        cuts.append(start)
    return cuts[:0:-1]


def _noise(values: Values) -> float:
    """The standard deviation, from neighbours' differences, which steps and drift hardly touch."""
    sizes = np.abs(np.diff(values))
    ordinary = sizes[sizes <= 4 * _DEVIATIONS_PER_MAD * np.median(sizes)]
    return max(math.sqrt(np.mean(ordinary**2) / 2), _LEAST_NOISE)
