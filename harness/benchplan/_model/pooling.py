"""Pools the series of several launches or files, keeping finer ones apart.

The first release kept only an operator's first profiler row, and pooled the files of a folder.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from msgspec.structs import replace

from benchplan._model.matching import OCCURRENCE, identity, pair_up
from benchplan._model.operators import INPUT_SHAPES
from benchplan._model.series import Measurements, Series
from benchplan._model.statistics import percentile, summarize

# The parameter that tells apart files of different configurations.
FILE = "result_file"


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
        stall_factor=percentile(sorted(part.stall_factor for part in parts), 50),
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


def refined(reference: list[Series], current: list[Series]) -> list[Series]:
    """Returns `reference`, with each such series as the finer ones that it stands for."""
    for key, split in ((FILE, _by_file), (INPUT_SHAPES, _as_first_row)):
        known = {series.name for series in reference if key in series.params}
        groups: dict[Hashable, list[Series]] = {}
        for series in current:
            if key in series.params and series.name not in known:
                groups.setdefault(_identity_without(series, key), []).append(series)
        if not groups:
            continue
        several = [group for group in groups.values() if len(group) > 1]
        coarse = [_without(group[0], key) for group in several]
        finer = {
            id(old): split(old, group)
            for (old, _), group in zip(pair_up(reference, coarse), several, strict=False)
            if old
        }
        reference = [series for old in reference for series in finer.get(id(old), [old])]
    return reference


def _without(series: Series, key: str) -> Series:
    return replace(series, params={k: v for k, v in series.params.items() if k != key})


def _identity_without(series: Series, key: str) -> Hashable:
    params = _without(series, key).params
    return series.name, params.pop(OCCURRENCE, ""), frozenset(params.items())


def _as_first_row(old: Series, rows: list[Series]) -> list[Series]:
    return [replace(old, params={**old.params, INPUT_SHAPES: rows[0].params[INPUT_SHAPES]})]


def _by_file(old: Series, files: list[Series]) -> list[Series]:
    """Its samples lie launch by launch, and in each file by file. Later ones have `per_launch`."""
    counts = [max(series.per_launch, default=len(series.values)) for series in files]
    if old.per_launch or not old.values or 0 in counts or len(old.values) % sum(counts):
        return [old]
    owners = [index for index, count in enumerate(counts) for _ in range(count)]
    samples: list[list[float]] = [[] for _ in files]
    for position, value in enumerate(old.values):
        samples[owners[position % len(owners)]].append(value)
    return [
        Series(
            old.name,
            {**old.params, FILE: new.params[FILE]},
            old.unit,
            values,
            summarize(values, ()),
            len(values),
        )
        for new, values in zip(files, samples, strict=True)
    ]
