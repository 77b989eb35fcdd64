"""Joins the results of several files: repeated runs are pooled, and configurations kept apart."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from pathlib import Path, PurePath
from typing import NamedTuple

from benchplan._base.errors import InputError
from benchplan._formats.format import Format
from benchplan._formats.samples import Budget, FirstUnits
from benchplan._model.case import Reading
from benchplan._model.finer_series import FILE
from benchplan._model.matching import identity
from benchplan._model.pooling import pool
from benchplan._model.series import Check, Measurements, Series


class Part(NamedTuple):
    path: Path
    format: Format
    measured: Measurements


def joined(folder: Path, parts: Iterable[Part], reading: Reading) -> Measurements:
    budget, units = Budget(folder), FirstUnits()
    seen: set[Hashable] = set()
    files: dict[PurePath, Measurements] = {}
    for path, format, measured in parts:
        budget.spend("series", len(measured.series), None)
        budget.spend("samples", sum(len(series.values) for series in measured.series), None)
        name = path.relative_to(folder)
        if format.one_case_a_folder and path.parent != folder:
            for item in _items(measured):
                item.params = {"case": name.parent.as_posix(), **item.params}
        measured.series = _without_repeats(measured.series, format, path.parent, seen)
        files[name] = units.applied(measured) if format.scales_units else measured
    if len(files) > 1:
        _label_configurations(files)
    try:
        return pool(list(files.values()), reading.statistics)
    except ValueError as error:
        raise InputError(str(error)) from None


def _label_configurations(files: dict[PurePath, Measurements]) -> None:
    from benchplan._formats.run_names import labels

    contents = {name: set(map(identity, measured.series)) for name, measured in files.items()}
    for name, label in labels(contents).items():
        for item in _items(files[name]):
            item.params = {**item.params, FILE: label}


def _items(measured: Measurements) -> list[Series | Check]:
    return [*measured.series, *measured.checks]


def _without_repeats(
    series_list: list[Series], format: Format, folder: Path, seen: set[Hashable]
) -> list[Series]:
    kept = []
    for series in series_list:
        if format.is_repeated_across_files(series):
            key = (folder, identity(series), *series.values)
            if key in seen:
                continue
            seen.add(key)
        kept.append(series)
    return kept
