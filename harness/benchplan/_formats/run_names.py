"""Tells repeated runs from different configurations, by the names of their files."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping
from pathlib import PurePath

Words = tuple[str, ...]

_RUN = "run|rep|repeat|repetition|trial|try|attempt|take|round|launch|seed|build|job|pid"
_ANY_FILE = (
    "perf|performance|accuracy|results?|out|output|log|bench|benchmarks?|data|summary|table|report"
    "|times?|timings?|iter|iteration|sample|pass"
)
_DATE = r"20[0-3]\d[-_./]?(0[1-9]|1[0-2])[-_./]?[0-3]\d|[0-3]\d[-_.][0-3]\d[-_.]20\d\d"
_TIME = r"[t_ .-]{1,2}[0-2]\d[-_.:h]?[0-5]\d([-_.:m]?[0-5]\d([.,_]\d{3,9})?s?)?(z|[+]\d\d:?\d\d)?"
# What says when or for which time a benchmark ran, and nothing of what it measured.
_RUN_MARK = re.compile(
    "|".join(
        [
            rf"(?<!\d)({_DATE})({_TIME})?(?!\d)",
            r"(?<!\d)1[5-9]\d{8}(\d{3})?(?!\d)",  # Since 1970.
            r"(?<![a-z0-9])[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(?![a-z0-9])",
            r"(?<![a-z0-9])(?=[0-9]*[a-f])(?=[a-f]*[0-9])[0-9a-f]{7,40}(?![a-z0-9])",  # A commit.
            rf"(?<![a-z])({_RUN})[-_ .#]?\d+",
            r"(?<![a-z])(rerun|retry|again|first|second|third)(?![a-z])",
            r" \(\d+\)",
        ]
    )
)
# `perf_2` may be a second run or a size. It is a run where such numbers count up from 0 or 1.
_COUNTER = re.compile(rf"(^|/|(?<![a-z])(?:r|{_ANY_FILE})[-_ .]?)(\d{{1,4}})(?![a-z0-9])")
_RUN_HEADING = re.compile(
    rf"({_RUN}|iter|iteration|sample|step|index|i|id|date|timestamp)([-_ ]?(id|index|idx|number))?"
)
_LETTER = re.compile(r"(^|/|(?<![a-z])run[-_ .])([a-z])(?=/|$)")
_WORD = re.compile(r"[^\W_]+(?:\.\d+)*\+*")


def configuration_words(text: str) -> Words:
    """Returns the words of a name, without dates and the numbers of runs."""
    return tuple(_WORD.findall(_RUN_MARK.sub(" ", text.lower())))


def counts_runs(heading: str) -> bool:
    """Whether a column of this name says which run a row is of, or when that was."""
    return bool(_RUN_HEADING.fullmatch(heading.lower()))


def configurations(paths: list[PurePath]) -> dict[PurePath, Words]:
    """Returns words that are equal for two files only if they are runs of one configuration."""
    names = {path: _RUN_MARK.sub("-", path.with_suffix("").as_posix().lower()) for path in paths}
    for counter in (_COUNTER, _LETTER):
        counts = {_count(found[2]) for name in names.values() for found in counter.finditer(name)}
        if counts and min(counts) <= 1 and max(counts) - min(counts) < len(counts):
            names = {path: counter.sub(r"\1", name) for path, name in names.items()}
    return {
        path: tuple(word for word in _WORD.findall(name) if word != "run")
        for path, name in names.items()
    }


def _count(text: str) -> int:
    return int(text) if text.isdecimal() else ord(text) - ord("a")


def labels(contents: Mapping[PurePath, set[Hashable]]) -> dict[PurePath, str]:
    """Labels each file that shares some of its contents with a file of another configuration.

    A label has only the words that tell such files apart, as the others may name the build.
    """
    words = configurations(list(contents))
    owners: dict[Hashable, set[Words]] = {}
    for path, keys in contents.items():
        for key in keys:
            owners.setdefault(key, set()).add(words[path])
    clashing = {own for group in owners.values() if len(group) > 1 for own in group}
    if not clashing:
        return {}
    shared = set.intersection(*map(set, clashing))
    short = {own: "-".join(word for word in own if word not in shared) for own in clashing}
    if len(set(short.values())) < len(short):
        short = {own: "-".join(own) for own in clashing}
    return {path: short[own] or "plain" for path, own in words.items() if own in clashing}
