"""How small a slowdown the gate can catch in a machine's noise."""

from __future__ import annotations

import bisect
import random
from collections.abc import Sequence

from benchplan._gate.budget import DEFAULT_FALSE_ALARM_RATE, DEFAULT_MAX_PAIRS, DEFAULT_TOLERANCE
from benchplan._gate.evidence import Evidence
from benchplan._gate.trial import check_options, checked_sample

POWER = 0.8
_REPLAYS = 200
# Ratios from 1.001 to 10, in thousandths.
_CANDIDATES = range(1001, 10_001)


def detectable_slowdown(
    control_samples: Sequence[float],
    treatment_samples: Sequence[float],
    *,
    seed: int = 0,
    tolerance: float = DEFAULT_TOLERANCE,
    false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
    max_pairs: int = DEFAULT_MAX_PAIRS,
    quiet: bool = False,
) -> float | None:
    """Returns the smallest ratio (1.08 is 8% slower) that is called slower in 80% of replays.

    The samples are pairs from one build against itself, in either direction of metric. For a
    case of N series, divide `false_alarm_rate` by N. None means that not even 10x is caught.
    `quiet` is as for `Evidence.add`.
    """
    check_options(tolerance, false_alarm_rate, max_pairs)
    if len(control_samples) == 0 or len(control_samples) != len(treatment_samples):
        counts = f"{len(control_samples)} control and {len(treatment_samples)} treatment samples"
        raise ValueError(f"{counts}; give one of each for every pair")
    pairs = [
        (checked_sample(control, "the control"), checked_sample(treatment, "the treatment"))
        for control, treatment in zip(control_samples, treatment_samples, strict=True)
    ]
    # Both sides are one build, so each pair could as well have come the other way round.
    pairs += [(second, first) for first, second in pairs]

    def caught(ratio: float, replay: int) -> bool:
        # Every ratio meets the same draws, which keeps the search monotone.
        draws = random.Random(seed * _REPLAYS + replay)
        evidence = Evidence(tolerance, false_alarm_rate)
        for _ in range(int(max_pairs)):
            control, treatment = draws.choice(pairs)
            evidence.add(control, treatment * ratio, quiet)
            if evidence.decided:
                break
        return evidence.verdict == "slower"

    def reliable(thousandths: int) -> bool:
        catches = sum(caught(thousandths / 1000, replay) for replay in range(_REPLAYS))
        return catches >= POWER * _REPLAYS

    index = bisect.bisect_left(_CANDIDATES, True, key=reliable)
    return _CANDIDATES[index] / 1000 if index < len(_CANDIDATES) else None
