"""The rows of the table that tools/benchmark prints."""

from __future__ import annotations

from typing import NamedTuple

HEADING = "| Measure; against | Ours | Other | Result | Target | Holds |\n" + "|---" * 6 + "|"


class Row(NamedTuple):
    """One without a `target` only informs."""

    measure: str
    ours: str
    other: str
    result: str = ""
    target: str = ""
    holds: bool = True

    def __str__(self) -> str:
        verdict = ("yes" if self.holds else "NO") if self.target else ""
        return f"| {' | '.join(self[:-1])} | {verdict} |"


def ratio_row(measure: str, ours: float, other: float, most: float | None = None) -> Row:
    """`most` is the target for ours over the other's time."""
    times = f"{ours:.2f} s", f"{other:.2f} s"
    in_words = f"{other / ours:.1f}x faster" if ours <= other else f"{ours / other:.1f}x slower"
    if most is None:
        return Row(measure, *times, in_words)
    if most < 1:
        result, target = in_words, f"at least {1 / most:.3g}x faster"
    else:
        result, target = f"{ours / other:.2f}x", f"at most {most:g}x"
    return Row(measure, *times, result, target, ours / other <= most)
