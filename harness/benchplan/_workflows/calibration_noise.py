"""The noise between launches of one build, and the `launch_statistic` that has the least."""

from __future__ import annotations

import math
from statistics import fmean, median

from msgspec.structs import replace

from benchplan._gate.trial import Sample
from benchplan._judge.pairs import sample_of
from benchplan._model.case import Case
from benchplan._model.series import Series
from benchplan._model.statistics import MEDIAN

# Of equally quiet ones, the first is taken. The high percentiles serve throughputs.
_CANDIDATES = (MEDIAN, "p10", "p90", "p25", "p75", "mean", "p0", "p100")
# A better statistic has at most this share of the current one's noise, which about halves the
# pairs that a verdict takes...
_CLEAR_GAIN = 0.7
# ...and is quieter in more pairs than luck would give this often. It is small as many are tried.
_LUCK = 0.01


def consecutive_pairs(case: Case, parts: list[Series]) -> list[Sample]:
    """`parts` are one series, as each launch gave it."""
    return [sample_of(case, *pair) for pair in zip(parts[::2], parts[1::2], strict=False)]


def noise_of(sample: Sample) -> float:
    return abs(math.log(sample.treatment / sample.control))


def recommendation(case: Case, series_list: list[list[Series]], launches: int) -> list[str]:
    """Returns a line if another statistic is clearly quieter than the case's, else none."""
    weighed = [
        parts
        for parts in series_list
        if len(parts) == launches and all(len(p.values) > 1 and min(p.values) > 0 for p in parts)
    ]
    if not weighed:
        return []
    current = case.criteria.launch_statistic
    noises = {name: _noise(case, name, weighed) for name in _candidates(series_list)}
    before = _noise(case, current, weighed)
    best = min(noises, key=lambda name: median(noises[name]), default=None)
    if best is None or not _is_clearly_less(noises[best], before):
        return []
    new, old = (f"{math.expm1(median(noise)):.1%}" for noise in (noises[best], before))
    return [f"set `launch_statistic: {best}`: its noise is {new}, and that of {current} is {old}"]


def _candidates(series_list: list[list[Series]]) -> list[str]:
    """One statistic serves the whole case. In turns, only the median allows an early `same`."""
    parts = [part for parts in series_list for part in parts]
    if any(part.in_turns for part in parts):
        return [MEDIAN]
    summaries = [part.summary for part in parts if not part.values]
    return [name for name in _CANDIDATES if all(s.get(name) is not None for s in summaries)]


def _noise(case: Case, statistic: str, series_list: list[list[Series]]) -> list[float]:
    """Returns that of each pair, as the mean over series."""
    case = replace(case, criteria=replace(case.criteria, launch_statistic=statistic))
    by_series = [map(noise_of, consecutive_pairs(case, parts)) for parts in series_list]
    return [fmean(pair) for pair in zip(*by_series, strict=True)]


def _is_clearly_less(noise: list[float], current: list[float]) -> bool:
    wins = [new < old for new, old in zip(noise, current, strict=True) if new != old]
    as_many = sum(math.comb(len(wins), count) for count in range(sum(wins), len(wins) + 1))
    by_luck: float = as_many / 2 ** len(wins)
    return by_luck <= _LUCK and median(noise) < _CLEAR_GAIN * median(current)
