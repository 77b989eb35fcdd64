"""Which way a series is better, and the one scale on which people are shown its change."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from benchplan._model import units
from benchplan._model.matching import matches
from benchplan._model.own_series import OWN_UNITS
from benchplan._model.series import Series

# A change in a `guess` fails either way. Its ratios are given as if lower were better.
Direction = Literal["higher", "lower", "guess"]

_CAMEL_HUMP = r"(?<=[a-z])(?=[A-Z][a-z])"
_NOT_A_WORD = r"[^a-z/]+"

# Past the first a factor needs no decimals, and past the second it needs an exponent.
_LARGE_FACTOR, _HUGE_FACTOR = 100, 1e9


def _any_word(*alternatives: str) -> str:
    return rf"(?<![a-z])({'|'.join(alternatives)})(?![a-z])"


_SECOND = "(s|secs?|seconds?|ms|min|minutes?|hours?)"
_TIMES = "latency|time|duration|elapsed|runtime|ttft|tpot"
_WORK = "(image|img|token|tok|sample|iter|iteration|item|frame|request|step|example|op|byte)s"
# Without a prefix, "flops" may as well count operations.
_RATE_WORDS = (
    "[kmgtpe](fl)?ops",
    "[kmg]?hz",
    "[fqirst]ps",
    "[kmgt]i?bps",
    "[mg]ips",
    "iops",
    f"per ?{_SECOND}",
    f"(?!({_TIMES})/)[a-z]+/ ?{_SECOND}",
    f"/ ?{_SECOND}",
    f"{_WORK} (s|sec|second)",
    "throughput|thrpt|tput|goodput",
)
_RATE = _any_word(*_RATE_WORDS)
_RATE_UNIT = r"(FL)?OPS|[Bb]ps|[KMGT]i?Bs|[x\u00d7]|.*\bs(\^?-1|\u207b\u00b9)"
_SHARE = _any_word("accuracy|utili[sz]ation|util|occupancy|efficiency|[mh]fu|mbu|of peak")
_GOOD = _any_word(
    *_RATE_WORDS,
    _SHARE,
    "bandwidth|bw|speed|speed ?up|ipc",
    "(hit|frame|token|sample|transfer|data) ?rate|hit ?ratio",
    "([a-z]+/|per )(cycle|j|joule|w|watt)",
)
_TIME = _any_word(_TIMES, "[num]s|secs?|seconds")
_MISHAPS = "errors?|loss|miss(es)?|faults?|failures?|stalls?"
_MISHAP = _any_word(_MISHAPS)
_PLAIN_COSTS = "memory|rss|alloc(ation)?s?|(re)?compil(e|ation)s|graph breaks|overhead|perplexity"
_COST = _any_word(_PLAIN_COSTS, "mem|bytes|cycles|instructions|energy|power")
# After a good word, these say what is measured; `size` or `bytes` may be only a parameter.
_CONTRARY = _any_word(_TIMES, _PLAIN_COSTS)
_COST_UNIT = r"[mk]?[JW]|cycles|instructions"
# A cost such as memory may be only the subject of one of these.
_VAGUE = _any_word("rate|ratio|busy|eff|score")
# A difference in a quantity, or what is left of it, need not be better the same way as itself.
_DERIVED = _any_word(
    "(drop|gap|delta|diff|reduction|gain|improvement|degradation|scale|free)( pct| percent)? *$",
    "savings?|saved|headroom|avail(able)?|remaining",
    "free( [a-z]+)? mem(ory)?|(inverse|reciprocal) throughput",
)
_COUNT = _any_word(_MISHAPS, "count|calls|num|alloc(ation)?s")
_CLOCK_UNIT = r"(?i)(clock ?)?(tick|cycle|clock)s?"


def direction_of(series: Series, direction: Mapping[str, str]) -> Direction:
    """The firmer of the plan's word and the series' own decides. If equals disagree, none does.

    The plan's is firmest by the exact name, and weakest by `*`. The series' is firmer in what the
    workload or the unit says than in its name.
    """
    if series.aside and series.name in OWN_UNITS:
        return "lower"
    stated = _stated(series)
    own = stated or _from_name(series)
    pattern = next((pattern for pattern in direction if matches(series, pattern)), None)
    if pattern is None:
        return own
    said: Direction = "higher" if direction[pattern] == "higher" else "lower"
    if own in (said, "guess") or pattern in (series.name, series.title):
        return said
    if pattern == "*":
        return stated or "guess"
    return "guess" if stated else said


def _stated(series: Series) -> Direction | None:
    if series.better:
        return "higher" if series.better == "higher" else "lower"
    if units.is_time(series.unit):
        return "lower"
    if _has_rate_unit(series):
        return "guess" if re.search(_MISHAP, _words(series.unit)) else "higher"
    return None


def _from_name(series: Series) -> Direction:
    if re.search(_DERIVED, _words(series.name)):
        return "guess"
    words = _words(f"{series.name} {series.unit}")
    costly_unit = units.is_size(series.unit) or bool(re.fullmatch(_COST_UNIT, series.unit))
    if good := list(re.finditer(_GOOD, words)):
        last = good[-1]
        contradicted = re.search(_CONTRARY, words[last.end() :])
        if costly_unit and (contradicted or re.fullmatch(_SHARE, last[0])):
            return "lower"
        return "guess" if contradicted or re.search(_MISHAP, words) else "higher"
    if costly_unit or re.search(_TIME, words) or re.search(_MISHAP, words):
        return "lower"
    return "lower" if re.search(_COST, words) and not re.search(_VAGUE, words) else "guess"


def higher_is_better(series: Series, direction: Mapping[str, str]) -> bool:
    return direction_of(series, direction) == "higher"


def is_time(series: Series) -> bool:
    """Where the unit is missing or counts the ticks of a clock, the name has to tell."""
    unit = series.unit.strip()
    if unit and not re.fullmatch(_CLOCK_UNIT, unit):
        return units.is_time(unit) or units.is_time(unit.split()[0])  # As in `ms (avg)`.
    words = _words(series.name)
    if times := list(re.finditer(_TIME, words)):
        is_count = re.search(_COUNT, words[times[-1].end() :])
        return not is_count and direction_of(series, {}) != "higher"
    return False


def is_speed(series: Series, direction: Mapping[str, str]) -> bool:
    """Whether it is work over time, which cannot be 0 if any work was timed."""
    is_rate = _has_rate_unit(series) or re.search(_RATE, _words(series.name))
    # Goodput counts only the work that met its deadline, which may be none.
    if "goodput" in series.name.lower():
        return False
    return bool(is_rate) and higher_is_better(series, direction)


def _has_rate_unit(series: Series) -> bool:
    unit = series.unit.strip()
    return units.is_per_time(unit) or bool(
        re.fullmatch(_RATE_UNIT, unit) or re.search(_RATE, _words(unit))
    )


def _words(text: str) -> str:
    """Returns `tokensPerSecond` and `tokens_per_second` as `tokens per second`."""
    return re.sub(_NOT_A_WORD, " ", re.sub(_CAMEL_HUMP, " ", text).lower())


class Scale(NamedTuple):
    """The words for a series. Every `slowdown` given to it is above 1 for the worse."""

    worse: str
    better: str

    def say(self, slowdown: float) -> str:
        """Returns such as `1.30x slower`, or `1.43x faster` for 0.7."""
        size = factor(slowdown)
        return size if size == factor(1) else f"{size} {self.word(slowdown)}"

    def word(self, slowdown: float) -> str:
        return self.worse if slowdown > 1 else self.better

    def between(self, interval: Sequence[float | None]) -> str:
        """Words bounds on a slowdown. None is an open bound; two of them give nothing."""
        low, high = interval
        if low and high:
            if low >= 1:
                return f"{factor(low)} to {self.say(high)}"
            if high <= 1:
                return f"{factor(high)} to {self.say(low)}"
            return f"{self.say(low)} to {self.say(high)}"
        if low:
            return f"{'at least' if low >= 1 else 'at best'} {self.say(low)}"
        if high:
            return f"{'at least' if high <= 1 else 'at worst'} {self.say(high)}"
        return ""


SPEED = Scale("slower", "faster")
COST = Scale("more", "less")
SCORE = Scale("lower", "higher")
# Lower is only taken to be better, so the words say no more than which way it went.
GUESS = Scale("higher", "lower")


def scale_of(series: Series, direction: Mapping[str, str]) -> Scale:
    if is_time(series) or is_speed(series, direction):
        return SPEED
    return {"lower": COST, "higher": SCORE, "guess": GUESS}[direction_of(series, direction)]


def factor(slowdown: float) -> str:
    size = max(slowdown, 1 / slowdown)
    if size < _LARGE_FACTOR:
        return f"{size:.2f}x"
    return f"{size:,.0f}x" if size < _HUGE_FACTOR else f"{size:.2g}x"
