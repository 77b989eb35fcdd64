"""Numbers and names, as every output words them."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from decimal import ROUND_CEILING, Context

from tabulate import tabulate

from benchplan._gate.evidence import MISS_RATE
from benchplan._model.units import readable


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float | None, digits: int = 3) -> str:
    """Gives so many significant digits, or all of a plain whole part."""
    if value is None:
        return ""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e12 else f"{value:.{digits}g}"


def percent_at_most(bound: float) -> str:
    """Rounds up to three digits, so that a bound stays one."""
    # A sum of floats is off in its last digits, which must not round it up.
    percent = Context(prec=3, rounding=ROUND_CEILING).create_decimal(f"{bound * 100:.9g}")
    return f"{percent.normalize():f}%"


def duration(seconds: float | None) -> str:
    return quantity(seconds, "s")


def quantity(value: float | None, unit: str, digits: int = 3) -> str:
    if value is None:
        return ""
    value, unit = readable(value, unit)
    return f"{number(value, digits)} {unit}".rstrip()


def efficiency(share: float | None) -> str:
    """A share of the baseline platform's speed for each GFLOP/s."""
    return "" if share is None else f"{number(share * 100)}%"


def confidence(false_alarm_rate: float | None) -> str:
    """How often an interval holds the truth: each of its two bounds may be wrong."""
    share = 1 - MISS_RATE - (false_alarm_rate or 0)
    return f"about {share:.0%}"


def one_line(text: str, limit: int) -> str:
    """Shortens text to one line of at most `limit` characters, with controls spelled out."""
    line = " ".join(text.split())
    if not line.isprintable():
        line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line[: limit + 1])
    return line if len(line) <= limit else line[: limit - 3] + "..."


def aligned(rows: Iterable[Sequence[str]], right: Container[int] = ()) -> list[str]:
    """Returns a line for each row. The columns in `right` are flush right."""
    cells = list(rows)
    sides = ["right" if at in right else "left" for at in range(len(cells[0]))]
    return tabulate(cells, tablefmt="plain", disable_numparse=True, colalign=sides).split("\n")


def filled_columns(table: list[list[str]]) -> list[int]:
    """Returns the columns that have something under their heading, which is the first row."""
    return [at for at in range(len(table[0])) if any(cells[at] for cells in table[1:])]


def split_platform(name: str) -> tuple[str, str]:
    """Returns the engine and the device of `framework-engine-api-device`, or of a shorter name."""
    parts = name.split("-", 3)
    return "_".join(parts[1:3] if len(parts) == 4 else parts[:-1]), parts[-1]


def web_link(url: str) -> str:
    """Returns a URL from a report if it is safe to link to, else nothing."""
    return url if url.startswith(("https://", "http://")) else ""
