"""Weighs the pairs of several series under one false-alarm rate, and says when to stop."""

from __future__ import annotations

import math
from collections.abc import Sequence

from benchplan._gate.betting import fewest_pairs
from benchplan._gate.evidence import Evidence, Result

# Once a series is slower the case has failed. Others that look slower get this share of further
# pairs, so that one run names most of them.
_GRACE = 0.5


class Trial:
    """Series are known by their place in `higher_is_better`.

    `false_alarm_rate` bounds the chance that any unchanged series is called slower.
    """

    def __init__(
        self,
        higher_is_better: Sequence[bool],
        tolerance: float,
        false_alarm_rate: float,
        max_pairs: int,
    ) -> None:
        self._rate = false_alarm_rate / max(len(higher_is_better), 1)
        self._evidence = [Evidence(tolerance, self._rate, higher) for higher in higher_is_better]
        self._max_pairs = max_pairs
        self._end_of_grace = max_pairs
        self.pairs = 0

    def add(self, samples: Sequence[tuple[float, float]]) -> None:
        """Takes one pair of launches: each series' control and treatment, both above 0."""
        for series, (control, treatment) in zip(self._evidence, samples, strict=True):
            series.add(control, treatment)
        self.pairs += 1
        if self._failed:
            self._end_of_grace = min(self._end_of_grace, math.ceil(self.pairs * (1 + _GRACE)))

    @property
    def finished(self) -> bool:
        if self._failed:
            suspects = [series for series in self._evidence if series.looks_slower]
            return self.pairs >= self._end_of_grace or all(series.decided for series in suspects)
        return self.pairs >= self._max_pairs or all(series.decided for series in self._evidence)

    @property
    def pairs_to_fail(self) -> int:
        """With fewer pairs than this, no series can be called slower."""
        return fewest_pairs(self._rate)

    def results(self) -> list[Result]:
        return [series.result() for series in self._evidence]

    @property
    def _failed(self) -> bool:
        return any(series.verdict == "slower" for series in self._evidence)
