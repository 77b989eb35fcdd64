"""Summary statistics, defined as FAI-PEP defines them."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Mapping, Sequence

from benchplan._model.series import Series

MEDIAN = "p50"
# A batch that takes so many times its side's median was interrupted.
_DISTURBED = 1.5
STANDARD = ("mean", "p0", "p10", "p50", "p90", "p100", "stdev", "MAD", "cv")
_NAMED = ("mean", "stdev", "MAD", "cv")
_DIFF_DECIMALS = 15
# Enough to make 100 - 99.9 equal 0.1.
_RANK_DECIMALS = 9


def percentile(sorted_values: Sequence[float], x: float) -> float:
    """Interpolates linearly at position (n - 1) * x / 100."""
    position = (len(sorted_values) - 1) * x / 100
    below, above = sorted_values[math.floor(position)], sorted_values[math.ceil(position)]
    return below + (above - below) * (position % 1)


def check_names(names: Sequence[str]) -> None:
    """Raises ValueError, with the remedy, for a name that is no statistic."""
    for name in names:
        if name not in _NAMED and _rank(name) is None:
            known = ", ".join(_NAMED)
            raise ValueError(f"unknown statistic {name!r}; use {known}, or p0 to p100")


def summarize(values: Sequence[float], names: Sequence[str] = ()) -> dict[str, float | None]:
    """Returns the statistics in `names` (default: STANDARD) and p50; nothing for no values."""
    check_names(names)
    if not values:
        return {}
    ordered = sorted(values)
    median = percentile(ordered, 50)
    mean = math.fsum(ordered) / len(ordered)
    stdev = math.sqrt(math.fsum((value - mean) ** 2 for value in ordered) / len(ordered))
    named = {
        "mean": mean,
        "stdev": stdev,
        "MAD": percentile(sorted(abs(value - median) for value in ordered), 50),
        "cv": stdev / mean if mean else None,
    }
    return {
        name: named[name] if (rank := _rank(name)) is None else percentile(ordered, rank)
        for name in (*(names or STANDARD), "p50")
    }


def diff_summary(
    treatment: Mapping[str, float | None], control: Mapping[str, float | None]
) -> dict[str, float | None]:
    """Subtracts summaries in one unit. pX meets the control's p(100 - X), to bracket the change."""
    by_rank = {_rank(name): value for name, value in control.items()}
    diff: dict[str, float | None] = {}
    for name, value in treatment.items():
        rank = _rank(name)
        other = (
            control.get(name) if rank is None else by_rank.get(round(100 - rank, _RANK_DECIMALS))
        )
        if value is not None and other is not None:
            diff[name] = round(value - other, _DIFF_DECIMALS)
    return diff


def _rank(name: str) -> float | None:
    if not re.fullmatch(r"p[0-9]+(\.[0-9]+)?", name) or float(name[1:]) > 100:
        return None
    return round(float(name[1:]), _RANK_DECIMALS)


def level(series: Series, statistic: str) -> float | None:
    """Returns the number that stands for a series: its `mean`, or a percentile such as `p10`."""
    if statistic == MEDIAN:
        return series.typical
    if statistic in series.summary or not series.values:
        return series.summary.get(statistic)
    return summarize(series.values, [statistic])[statistic]


def pooled_level(series: Series, statistic: str) -> float | None:
    """Returns the median of the launches' levels, so that one launch cannot set a tail's."""
    if statistic == MEDIAN or not series.values or sum(series.per_launch) != len(series.values):
        return level(series, statistic)
    values = iter(series.values)
    launches = (list(itertools.islice(values, count)) for count in series.per_launch if count)
    levels = (summarize(samples, [statistic])[statistic] or 0 for samples in launches)
    return percentile(sorted(levels), 50)


def took_turns(old: Series, new: Series) -> bool:
    return old.in_turns and new.in_turns and len(old.values) == len(new.values)


def turn_differences(first: Sequence[float], second: Sequence[float]) -> list[float]:
    """Returns, in order of size, the logarithm of second over first in each undisturbed turn."""
    turns = list(zip(first, second, strict=True))
    most_a, most_b = (_DISTURBED * percentile(sorted(side), 50) for side in (first, second))
    undisturbed = [(a, b) for a, b in turns if a <= most_a and b <= most_b]
    return sorted(math.log(b / a) for a, b in undisturbed or turns)


def turns_ratio(first: Sequence[float], second: Sequence[float]) -> float:
    """Returns the median of the turns' ratios. Swapping the sides inverts it exactly."""
    return math.exp(percentile(turn_differences(first, second), 50))
