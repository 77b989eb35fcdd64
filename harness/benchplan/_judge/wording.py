"""How judges word a comparison, and keep many findings short."""

from __future__ import annotations

from benchplan._model.verdict import SEVERITIES, Comparison, Finding

MAX_FINDINGS_OF_A_KIND = 10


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


def quantity(value: float | None, unit: str) -> str:
    return "" if value is None else f"{value:.7g} {unit}".rstrip()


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
    factor = f"{max(row.slowdown, 1 / row.slowdown):.2f}x"
    if row.verdict == "changed":
        return f"{factor} lower"
    if row.verdict == "slower" and row.slowdown < 1:  # The plan demands a speed-up.
        return f"only {factor} faster"
    return f"{factor} {row.verdict}"
