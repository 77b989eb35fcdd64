"""Decides which series are the same thing, across launches and across files."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from benchplan._model.series import Check, Series
from benchplan._model.verdict import Comparison

# The parameter that tells the second and later rows with one identity from the first.
OCCURRENCE = "occurrence"
# Starts a pattern of `metrics` that leaves series out.
NOT = "!"
# The work of an iteration may vary by this share, as an average over varied inputs does.
_SAME_WORK = 0.01

Pair = tuple[Series | None, Series | None]

_INTEGER = r"([+-]?\d{1,30})(?:\.0*)?"
_THOUSANDS = r"[+-]?[1-9]\d{0,2}([,'\u2019]\d{2,3})*([,'\u2019])\d{3}(\.\d*)?"
_REAL = r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?"
_PUNCTUATION = r"[\W_]+"


class _Row(NamedTuple):
    """A series' place in its list, and its identity in plain spelling."""

    position: int
    name: str
    params: frozenset[tuple[str, str]]


def matches(series: Series, pattern: str) -> bool:
    """Whether a pattern fits the series' name, or its name with parameters."""
    return any(
        text == pattern or fnmatchcase(text, pattern) for text in (series.name, series.title)
    )


def numeric(series_list: Iterable[Series]) -> list[Series]:
    return [series for series in series_list if not series.is_text]


def selected(series_list: Iterable[Series], patterns: Sequence[str] = ()) -> list[Series]:
    """Returns the series that are judged under these `metrics`."""
    wanted = inclusions(patterns)
    unwanted = [pattern[1:] for pattern in patterns if pattern.startswith(NOT)]

    def is_selected(series: Series) -> bool:
        if any(matches(series, pattern) for pattern in unwanted):
            return False
        if series.aside:
            return series.name in wanted or series.title in wanted
        return not wanted or any(matches(series, pattern) for pattern in wanted)

    return list(filter(is_selected, numeric(series_list)))


def inclusions(patterns: Iterable[str]) -> list[str]:
    return [pattern for pattern in patterns if not pattern.startswith(NOT)]


def identity(series: Series | Check | Comparison) -> Hashable:
    """Equal for one series, or one check, in two launches of one program."""
    return series.name, frozenset(series.params.items())


def number_repeats(series_list: list[Series]) -> None:
    """Makes identities unique, by giving each repeat its place in the order of occurrence."""
    seen: Counter[Hashable] = Counter()
    for series in series_list:
        key = identity(series)
        seen[key] += 1
        if seen[key] > 1:
            series.params = {**series.params, OCCURRENCE: str(seen[key])}


def plain_key(key: str) -> str:
    """Returns a parameter's name without letter case, spaces and punctuation."""
    return re.sub(_PUNCTUATION, "", key.casefold())


def plain_value(value: str) -> str:
    """Returns a parameter's value without letter case and spaces, and `1,024.0` as `1024`."""
    text = "".join(value.casefold().split())
    if grouped := re.fullmatch(_THOUSANDS, text):
        text = text.replace(grouped[2], "")
    if integer := re.fullmatch(_INTEGER, text):
        return str(int(integer[1]))
    return f"{float(text):.15g}" if re.fullmatch(_REAL, text) else text


def pair_up(reference: list[Series], current: list[Series]) -> list[Pair]:
    """Returns (reference, current) for each current series in order, then each vanished one.

    A parameter that only one side gives for a name is ignored, where that leaves no doubt.
    """
    partners = {
        new.position: old.position
        for olds, news in _look_alikes(_rows(reference), _rows(current))
        for old, new in _pair_look_alikes(olds, news)
    }
    pairs: list[Pair] = [
        (reference[partners[position]] if position in partners else None, new)
        for position, new in enumerate(current)
    ]
    taken = set(partners.values())
    return pairs + [(old, None) for position, old in enumerate(reference) if position not in taken]


def pair_exactly(control: list[Series], treatment: list[Series]) -> list[Pair]:
    """Like `pair_up`, for two builds of one program: any other spelling is other work."""
    olds = {identity(series): series for series in control}
    pairs: list[Pair] = [(olds.pop(identity(series), None), series) for series in treatment]
    return pairs + [(series, None) for series in olds.values()]


def without_restated(pairs: list[Pair]) -> list[Pair]:
    """Leaves out each figure that only says again what one of the times here says."""
    names = {series.name for pair in pairs for series in pair if series}

    def is_restated(old: Series | None, new: Series | None) -> bool:
        works = [series.work for series in (old, new) if series and series.work]
        if works and not math.isclose(works[0], works[-1], rel_tol=_SAME_WORK):
            return False
        return any(series and series.restates in names for series in (old, new))

    return [pair for pair in pairs if not is_restated(*pair)]


def _rows(series_list: list[Series]) -> list[_Row]:
    rows = []
    for position, series in enumerate(series_list):
        params = {
            plain_key(key): plain_value(value)
            for key, value in series.params.items()
            if key != OCCURRENCE and value.strip()
        }
        rows.append(_Row(position, series.name, frozenset(params.items())))
    return rows


def _look_alikes(olds: list[_Row], news: list[_Row]) -> Iterable[tuple[list[_Row], list[_Row]]]:
    """Groups the rows that agree in name and in every parameter that both sides know."""
    groups: dict[Hashable, tuple[list[_Row], list[_Row]]] = defaultdict(lambda: ([], []))
    for side, (rows, others) in enumerate([(olds, news), (news, olds)]):
        known: dict[str, set[str]] = defaultdict(set)
        for other in others:
            known[other.name.casefold()].update(key for key, _ in other.params)
        for row in rows:
            name = row.name.casefold()
            shared = frozenset((key, value) for key, value in row.params if key in known[name])
            groups[name, shared][side].append(row)
    return groups.values()


def _pair_look_alikes(olds: list[_Row], news: list[_Row]) -> Iterator[tuple[_Row, _Row]]:
    distinct = [len({(row.name, row.params) for row in side}) for side in (olds, news)]
    before, now = ({key for row in side for key, _ in row.params} for side in (olds, news))
    # Where one parameter has replaced another, the work may be other work.
    if len(olds) == len(news) and 1 in distinct and (before <= now or now <= before):
        # One side has nothing but their order to tell its rows apart.
        yield from zip(olds, news, strict=True)
        return
    waiting: dict[Hashable, deque[_Row]] = defaultdict(deque)
    for old in olds:
        waiting[old.name, old.params].append(old)
    for new in news:
        if alike := waiting[new.name, new.params]:
            yield alike.popleft(), new
