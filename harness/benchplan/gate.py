"""Is the treatment slower than the control? A sequential test with a proved false-alarm rate.

>>> from benchplan import gate
>>> result = gate.compare(lambda: 1.0, lambda: 1.3)
>>> result.verdict, round(result.ratio, 2), result.pairs
('slower', 1.3, 12)
"""

from __future__ import annotations

from collections.abc import Callable

from benchplan._gate import trial as _trial
from benchplan._gate.budget import (
    DEFAULT_FALSE_ALARM_RATE,
    DEFAULT_MAX_PAIRS,
    DEFAULT_TOLERANCE,
    coin_tosses,
)
from benchplan._gate.evidence import Result

__all__ = ["Result", "compare"]


def compare(
    control: Callable[[], float],
    treatment: Callable[[], float],
    *,
    seed: int | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
    max_pairs: int = DEFAULT_MAX_PAIRS,
    max_seconds: float | None = None,
    higher_is_better: bool = False,
) -> Result:
    """Launches both sides in pairs, each in random order, until there is a verdict.

    Args:
        control: Launches the reference once and returns its measurement.
        treatment: The same for the build under test.
        seed: Fixes the order of launches. Leave it out except to replay a run.
        tolerance: A slowdown up to this fraction is not `slower`.
        false_alarm_rate: Bounds the chance that a treatment which is not slower is called so.
        max_pairs: The most pairs to launch.
        max_seconds: No pair after the first is started if it would probably end later than this.
        higher_is_better: The measurement is a throughput, not a time.

    Raises:
        ValueError: An option is out of range, or a sample is not a finite number above 0.
    """
    _trial.check_options(tolerance, false_alarm_rate, max_pairs, max_seconds)
    trial = _trial.Trial([_trial.Subject(higher_is_better)], tolerance, false_alarm_rate, max_pairs)
    for control_first in coin_tosses(max_seconds, seed):
        if control_first:
            old, new = control(), treatment()
        else:
            new, old = treatment(), control()
        old = _trial.checked_sample(old, "the control")
        new = _trial.checked_sample(new, "the treatment")
        trial.add({0: _trial.Sample(old, new)})
        if trial.finished:
            break
    return trial.results()[0]
