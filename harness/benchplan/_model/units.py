"""Converts between units, and tells what they measure."""

from __future__ import annotations

import functools
import re

_TIME = "time"
# In nanoseconds, so that the common factors are exact.
_TIMES = {
    spelling: scale
    for scale, spellings in {
        1: "ns nsec nano nanosecond",
        10**3: "us \u03bcs usec micro microsecond",
        10**6: "ms msec milli millisecond",
        10**9: "s sec second",
        60 * 10**9: "min minute",
        3600 * 10**9: "h hr hour",
    }.items()
    for spelling in spellings.split()
}
_PREFIXES = "kmgtp"
_LARGE_NUMBERS = ("million", "billion", "trillion")
_SCALED = rf"(?i)(?:([{_PREFIXES}])(i?))?(b|bytes?|bits?|flops?|ops?|hz)"
_PER = r"(?i)/|[ _-]per[ _-]"


def conversion(from_unit: str, to_unit: str) -> float:
    """Returns what to multiply a value by. Raises ValueError when the units are incompatible."""
    (from_kind, from_scale), (to_kind, to_scale) = _parse(from_unit), _parse(to_unit)
    if from_kind != to_kind:
        raise ValueError(f"the unit {from_unit!r} cannot be converted to {to_unit!r}")
    return from_scale / to_scale


def readable(value: float, unit: str) -> tuple[float, str]:
    """Returns a time, a size or a large rate in the multiple of its unit that suits it."""
    least, multiples = _multiples(unit)
    if not (value and multiples) or abs(value) < least:
        return value, unit
    # What rounds to 1,000 belongs to the next.
    fitting = [item for item in multiples if abs(value) >= item[0] * 0.9995]
    size, name = fitting[-1] if fitting else multiples[0]
    return value / size, name


@functools.cache
def _multiples(unit: str) -> tuple[float, list[tuple[float, str]]]:
    """Returns the least value that is worth converting, and each multiple's size and name."""
    first = re.split(_PER, unit)[0].strip()
    (kind, size), rest = _term(first), unit.strip().removeprefix(first)
    least = 0
    names: dict[str, float] = {}
    if kind == _TIME and size <= _TIMES["s"]:
        names = {name: _TIMES[name.casefold()] for name in ("ns", "\N{MICRO SIGN}s", "ms", "s")}
    elif kind in ("byte", "bit", "flop", "op") and (scaled := re.fullmatch(_SCALED, first)):
        prefix, binary, base = scaled.groups()
        base = {"byte": "B", "bit": "bit"}.get(kind, base)
        prefixes = ("", "Ki", "Mi", "Gi", "Ti", "Pi") if binary else ("", *"kMGTP")
        names = {f"{p}{base}": (1024 if binary else 1000) ** n for n, p in enumerate(prefixes)}
        least = 1000 if prefix else 0  # People who chose GB/s expect to see 0.5 of them.
    elif is_per_time(unit):
        names = {f"{word} {first}": 1000**n * size for n, word in enumerate(_LARGE_NUMBERS, 2)}
        least = 10**6
    return least, [(own / size, name + rest) for name, own in names.items()]


def is_time(unit: str) -> bool:
    """True of `ms`, and of a time for each of something, such as `s/it`."""
    return _parse(unit)[0][0] == _TIME


def is_per_time(unit: str) -> bool:
    return _TIME in _parse(unit)[0][1:]


def is_size(unit: str) -> bool:
    return _parse(unit)[0][0] in ("byte", "bit")


@functools.cache
def _parse(unit: str) -> tuple[tuple[str, ...], float]:
    """Returns what a unit such as `GB/s` measures, and its size."""
    first, *divisors = (_term(text.strip()) for text in re.split(_PER, unit))
    scale = first[1]
    for _, size in divisors:
        scale /= size
    return (first[0], *(kind for kind, _ in divisors)), scale


def _term(text: str) -> tuple[str, float]:
    word = text.casefold()
    singular = word.removesuffix("s") if len(word) > 2 else word
    if singular in _TIMES:
        return _TIME, _TIMES[singular]
    if not (scaled := re.fullmatch(_SCALED, text)):
        return f"count of {singular}", 1
    prefix, binary, base = scaled.groups()
    power = _PREFIXES.index(prefix.lower()) + 1 if prefix else 0
    kind = base.lower().removesuffix("s")
    if kind == "b":
        # "Mb" is megabits, but whoever writes "mb" means bytes.
        kind = "bit" if base == "b" and prefix and prefix.isupper() else "byte"
    return kind, (1024 if binary else 1000) ** power
