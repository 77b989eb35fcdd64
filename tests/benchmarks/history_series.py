"""Seeded series of 120 commits, for the history's figures and tests. Values are logarithms."""

from __future__ import annotations

import math
from collections.abc import Callable
from random import Random

COMMITS = 120
QUIET, LOUD = 0.01, 0.05

Maker = Callable[[Random], list[float]]


def shaped(shape: Callable[[int], float], noise: float, rng: Random) -> list[float]:
    """`shape` gives each commit's true value."""
    return [math.log(shape(commit)) + rng.gauss(0, noise) for commit in range(COMMITS)]


def step(rng: Random) -> list[float]:
    return shaped(lambda commit: 1.1 if commit >= COMMITS // 2 else 1, QUIET, rng)


def ramp(rng: Random) -> list[float]:
    return shaped(lambda commit: 1.002**commit, QUIET, rng)


def stairs(rng: Random) -> list[float]:
    return shaped(lambda commit: 1.035 ** (commit // 20), QUIET, rng)


def quiet(rng: Random) -> list[float]:
    return shaped(lambda _: 1, QUIET, rng)


def loud(rng: Random) -> list[float]:
    return shaped(lambda _: 1, LOUD, rng)


def bursts(rng: Random) -> list[float]:
    """5% of the runs are 20% slow, in bursts of 1 to 4 that start at random."""
    slow: set[int] = set()
    for commit in range(COMMITS):
        if rng.random() < 0.05 / 2.5:
            slow.update(range(commit, commit + rng.randint(1, 4)))
    return shaped(lambda commit: 1.2 if commit in slow else 1, QUIET, rng)
