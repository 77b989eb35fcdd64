"""Lets a reference that has one series be compared with the several that are read in its place.

The first release kept only an operator's first profiler row, and pooled the files of a folder.
"""

from __future__ import annotations

from collections.abc import Hashable

from msgspec.structs import replace

from benchplan._model.matching import OCCURRENCE, pair_up
from benchplan._model.operators import INPUT_SHAPES
from benchplan._model.series import Series
from benchplan._model.statistics import summarize

# The parameter that tells apart files of different configurations.
FILE = "result_file"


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
