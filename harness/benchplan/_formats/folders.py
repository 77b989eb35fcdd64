"""Joins the results of several files: repeated runs are pooled, and configurations kept apart."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path, PurePath
from typing import NamedTuple

from benchplan._base.errors import InputError
from benchplan._formats.format import Format
from benchplan._formats.samples import Budget, FirstUnits
from benchplan._model.case import Reading
from benchplan._model.matching import identity
from benchplan._model.pooling import FILE, pool
from benchplan._model.series import Check, Measurements, Series

_RUN = "run|rep|repeat|repetition|trial|attempt"
_DATE = r"20[1-3]\d[-_./]?(0[1-9]|1[0-2])[-_./]?[0-3]\d|[0-3]\d[-_.][0-3]\d[-_.]20[1-3]\d"
# Four bare digits after a date may as well be a size.
_TIME = (
    r"(t|[_ .-]{1,2}(?=\d\d[:h]|(\d\d[-_.]?){2}\d\d))[0-2]\d[-_.:h]?[0-5]\d"
    r"([-_.:m]?[0-5]\d([.,]\d{3,9})?s?)?(z|[+]\d\d:?\d\d)?"
)
# What says in words which run this is, or when it was. A bare number may be a size, and
# `f16f16f32` looks like a commit, so nothing else counts.
_RUN_MARK = re.compile(
    rf"[-_ .]*((?<!\d)({_DATE})({_TIME})?|(?<![a-z])(({_RUN})[-_ .#=]?\d+|rerun))(?![a-z\d]|\.\d)",
    re.IGNORECASE,
)
_RUN_HEADING = re.compile(
    rf"({_RUN}|iter|iteration|sample|date|timestamp)([-_ ]?(id|index|idx|number))?", re.IGNORECASE
)
_WORD = re.compile(r"[^\W_]+(?:\.\d+)*\+*")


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


def configuration(name: str) -> str:
    """Returns a name without its dates and numbers of runs. It is equal for repeated runs."""
    return "/".join(filter(None, _RUN_MARK.sub("", name).split("/")))


def counts_runs(heading: str) -> bool:
    """Whether a column of this name says which run a row is of, or when that was."""
    return bool(_RUN_HEADING.fullmatch(heading))


def labels(contents: Mapping[PurePath, set[Hashable]]) -> dict[PurePath, str]:
    """Labels each file that shares some of its contents with a file of another configuration.

    A label has only the words that tell such files apart, as the others may name the build.
    """
    names = {path: configuration(path.with_suffix("").as_posix()) for path in contents}
    owners: dict[Hashable, set[str]] = {}
    for path, keys in contents.items():
        for key in keys:
            owners.setdefault(key, set()).add(names[path])
    clashing = {name for group in owners.values() if len(group) > 1 for name in group}
    words = {name: [w for w in _WORD.findall(name.lower()) if w != "run"] for name in clashing}
    shared = set.intersection(*map(set, words.values())) if words else set()
    choices = (
        {name: "-".join(w for w in own if w not in shared) for name, own in words.items()},
        {name: "-".join(own) for name, own in words.items()},
        {name: name for name in clashing},
    )
    label = next(choice for choice in choices if len(set(choice.values())) == len(clashing))
    return {path: label[name] or "plain" for path, name in names.items() if name in clashing}
