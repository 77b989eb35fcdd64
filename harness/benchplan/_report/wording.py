"""Numbers and names, as every output words them."""

from __future__ import annotations

from decimal import ROUND_CEILING, Context

_TIME_UNITS = ((1.0, "s"), (1e-3, "ms"), (1e-6, "\N{MICRO SIGN}s"), (1e-9, "ns"))
_INFINITY = "\N{INFINITY}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float | None) -> str:
    """Gives three significant digits, or all of a plain whole part."""
    if value is None:
        return ""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e12 else f"{value:.3g}"


def percent_at_most(bound: float) -> str:
    """Rounds up to three digits, so that a bound stays one."""
    # A sum of floats is off in its last digits, which must not round it up.
    percent = Context(prec=3, rounding=ROUND_CEILING).create_decimal(f"{bound * 100:.9g}")
    return f"{percent.normalize():f}%"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    size, unit = next((u for u in _TIME_UNITS if abs(seconds) >= u[0] * 0.9995), _TIME_UNITS[0])
    return f"{number(seconds / size)} {unit}"


def quantity(value: float | None, unit: str) -> str:
    return duration(value) if unit == "s" or value is None else f"{number(value)} {unit}".rstrip()


def ratio(value: float | None) -> str:
    return f"{value:.2f}" if value is not None and 0.01 <= value < 100 else number(value)


def interval(bounds: list[float | None] | None) -> str:
    if not bounds:
        return ""
    return f"{ratio(bounds[0]) or 0} to {ratio(bounds[1]) or _INFINITY}"


def one_line(text: str, limit: int) -> str:
    """Shortens text to one line of at most `limit` characters, with controls spelled out."""
    line = " ".join(text.split())
    if not line.isprintable():
        line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line[: limit + 1])
    return line if len(line) <= limit else line[: limit - 3] + "..."


def split_platform(name: str) -> tuple[str, str]:
    """Returns the engine and the device of `framework-engine-api-device`, or of a shorter name."""
    parts = name.split("-", 3)
    return "_".join(parts[1:3] if len(parts) == 4 else parts[:-1]), parts[-1]


def web_link(url: str) -> str:
    """Returns a URL from a report if it is safe to link to, else nothing."""
    return url if url.startswith(("https://", "http://")) else ""
