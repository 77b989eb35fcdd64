"""Tells which way a series is better, from the plan, its unit and its name."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Literal

from benchplan._model import units
from benchplan._model.matching import matches
from benchplan._model.series import Series

# `guess` counts as lower.
Direction = Literal["higher", "lower", "guess"]

_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_NOT_A_WORD = re.compile(r"[^a-z/]+")


def _any_word(*alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])({'|'.join(alternatives)})(?![a-z])")


_SECOND = "(s|secs?|seconds?|ms|min|minutes?|hours?)"
# Without a prefix, "flops" may as well count operations.
_RATE_WORDS = (
    "[kmgtpe](fl)?ops",
    "[kmg]?hz",
    "[fqirst]ps",
    "[kmgt]i?bps",
    "[mg]ips",
    "iops",
    f"per ?{_SECOND}",
    f"[a-z]*/ ?{_SECOND}",
)
_RATE = _any_word(*_RATE_WORDS)
_RATE_UNIT = re.compile(r"(FL)?OPS|[Bb]ps|[x\u00d7]|.*\bs(\^?-1|\u207b\u00b9)")
_GOOD = _any_word(
    *_RATE_WORDS,
    "throughput|thrpt|tput|goodput|bandwidth|bw|speed|speed ?up|accuracy",
    "utili[sz]ation|util|occupancy|efficiency|[mh]fu|mbu|of peak",
    "(hit|frame|token|sample|transfer|data) ?rate|hit ?ratio",
)
_TIME = _any_word("latency|time|duration|elapsed|runtime|ttft|tpot|[num]s|secs?|seconds")
_MISHAP = "errors?|loss|miss(es)?|faults?|failures?|stalls?"
_COST = _any_word(
    _MISHAP,
    "memory|mem|rss|size|bytes|alloc(ation)?s?|(re)?compil(e|ation)s|graph breaks",
    "cycles|instructions|energy|power|overhead|perplexity",
)
_BAD = _any_word(_MISHAP)
_COST_UNIT = re.compile(r"[mk]?[JW]|cycles|instructions")


def direction_of(series: Series, direction: Mapping[str, str]) -> Direction:
    """The first matching pattern of `direction` decides, then the unit, then the name."""
    for pattern, better in direction.items():
        if matches(series, pattern):
            return "higher" if better == "higher" else "lower"
    if units.is_time(series.unit):
        return "lower"
    if _has_rate_unit(series):
        return "higher"
    words = _words(f"{series.name} {series.unit}")
    if _GOOD.search(words):
        return "guess" if _BAD.search(words) else "higher"
    known_unit = units.is_size(series.unit) or _COST_UNIT.fullmatch(series.unit)
    return "lower" if known_unit or _TIME.search(words) or _COST.search(words) else "guess"


def higher_is_better(series: Series, direction: Mapping[str, str]) -> bool:
    return direction_of(series, direction) == "higher"


def is_time(series: Series) -> bool:
    """Without a unit, the name has to tell."""
    if series.unit.strip():
        return units.is_time(series.unit)
    words = _words(series.name)
    return bool(_TIME.search(words)) and not _GOOD.search(words)


def is_speed(series: Series, direction: Mapping[str, str]) -> bool:
    """Whether it is work over time, which cannot be 0 if any work was timed."""
    is_rate = _has_rate_unit(series) or _RATE.search(_words(series.name))
    return bool(is_rate) and higher_is_better(series, direction)


def _has_rate_unit(series: Series) -> bool:
    unit = series.unit.strip()
    return units.is_per_time(unit) or bool(_RATE_UNIT.fullmatch(unit) or _RATE.search(_words(unit)))


def _words(text: str) -> str:
    """Returns `tokensPerSecond` and `tokens_per_second` as `tokens per second`."""
    return _NOT_A_WORD.sub(" ", _CAMEL_HUMP.sub(" ", text).lower())
