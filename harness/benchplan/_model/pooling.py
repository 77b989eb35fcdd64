"""Joins what several launches, or several files, say of each series."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from msgspec.structs import replace

from benchplan._model.matching import identity
from benchplan._model.series import Measurements, Series
from benchplan._model.statistics import summarize


def pool(
    launches: Sequence[Measurements], statistics: Sequence[str] = (), keep_last: int = 0
) -> Measurements:
    """Keeps each series' last `keep_last` values, or all for 0.

    Raises ValueError if a series changes its unit.
    """
    alike: dict[Hashable, dict[int, Series]] = {}
    for number, launch in enumerate(launches):
        for series in launch.series:
            alike.setdefault(identity(series), {})[number] = series
    return Measurements(
        [_pool(parts, len(launches), statistics, keep_last) for parts in alike.values()],
        [check for launch in launches for check in launch.checks],
    )


def _pool(
    by_launch: dict[int, Series], launches: int, statistics: Sequence[str], keep_last: int
) -> Series:
    parts = list(by_launch.values())
    first = parts[0]
    for part in parts:
        if part.unit != first.unit:
            change = f"changes from {first.unit!r} to {part.unit!r} between launches"
            raise ValueError(f"the unit of {first.title!r} {change}; keep to one")
    values = [value for part in parts for value in part.values][-keep_last:]
    if values:
        counts = [len(by_launch[n].values) if n in by_launch else 0 for n in range(launches)]
        pooled = replace(
            first,
            values=values,
            summary=summarize(values, statistics),
            num_runs=len(values),
            per_launch=_last(counts, len(values)),
            variants={
                key: [value for part in parts for value in part.variants[key]][-keep_last:]
                for key in first.variants
                if all(key in part.variants for part in parts)
            },
        )
    else:
        # Ready-made summaries cannot be pooled, so the middle launch stands for all.
        ranked = sorted((part for part in parts if part.summary), key=lambda s: s.typical or 0)
        pooled = ranked[len(ranked) // 2] if ranked else first
    return replace(
        pooled,
        info=next((part.info for part in parts if part.info), ""),
        problem=next((part.problem for part in parts if part.problem), ""),
    )


def _last(counts: list[int], total: int) -> list[int]:
    """Returns how many of the last `total` values each launch gave."""
    kept = []
    for count in reversed(counts):
        kept.append(min(count, total))
        total -= kept[-1]
    return kept[::-1]
