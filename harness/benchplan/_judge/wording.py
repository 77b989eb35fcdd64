"""How judges word a comparison, and keep many findings short."""

from __future__ import annotations

from benchplan._model.direction import Scale, scale_of
from benchplan._model.series import Series
from benchplan._model.verdict import SEVERITIES, Comparison, Finding

MAX_FINDINGS_OF_A_KIND = 10
_MEGABYTE = 1e6


def describe(row: Comparison) -> str:
    """Returns one line such as `softmax [dim=0] 2.00x slower`."""
    if row.verdict in ("slower", "faster", "changed"):
        return f"{row.title} {_change(row)}"
    endings = {
        "invalid": f"cannot be compared: {row.note}",
        "added": "is new, and has no reference",
        "missing": "is in the reference, but was not measured",
    }
    return f"{row.title} {endings.get(row.verdict, f'is {row.verdict}')}"


def words_for(row: Comparison) -> Scale:
    series = Series(row.name, row.params, row.unit, better=row.better)
    return scale_of(series, {})


def quantity(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    if unit == "B" and abs(value) >= _MEGABYTE:
        value, unit = value / _MEGABYTE, "MB"
    return f"{value:.7g} {unit}".rstrip()


def first_few(names: list[str]) -> str:
    rest = len(names) - MAX_FINDINGS_OF_A_KIND
    return ", ".join(names[:MAX_FINDINGS_OF_A_KIND]) + (f" and {rest} more" if rest > 0 else "")


def in_launches(count: int, total: int) -> str:
    """Starts a message about what only some launches showed; empty if all did."""
    return f"in {count} of {total} launches, " if count < total else ""


def capped(findings: list[Finding], what: str) -> list[Finding]:
    """Keeps the first few, and counts the rest in one that is as bad as the worst of them."""
    shown, rest = findings[:MAX_FINDINGS_OF_A_KIND], findings[MAX_FINDINGS_OF_A_KIND:]
    if not rest:
        return shown
    worst = min(rest, key=lambda finding: SEVERITIES.index(finding.severity))
    return [*shown, Finding(worst.severity, worst.kind, f"and {len(rest)} more {what}")]


def _change(row: Comparison) -> str:
    if not row.slowdown:
        word = {"slower": "is worse", "faster": "is better"}.get(row.verdict, "changed")
        return f"{word}: it went from {row.reference:g} to {row.current:g}"
    said = words_for(row).say(row.slowdown)
    if row.by_total:
        return f"{said} in total time, as some calls stall"
    demands_a_gain = row.verdict == "slower" and row.slowdown < 1
    return f"only {said}" if demands_a_gain else said
