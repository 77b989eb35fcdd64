"""Applies a policy to stored and measured series, and says what that changes."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from benchplan._judge.series import compare_pair, unusable, worst_first
from benchplan._judge.wording import describe, quantity
from benchplan._model.matching import numeric, pair_up
from benchplan._model.series import Series
from benchplan._model.statistics import MEDIAN
from benchplan._model.verdict import Comparison
from benchplan._workflows.accept.update import Policy, Refusal


def merge(
    stored: list[Series],
    measured: list[Series],
    direction: Mapping[str, str],
    policy: Policy,
    statistic: str = MEDIAN,
) -> tuple[list[Series], list[str]]:
    """Returns the series to store, and a line for each change, worst first."""
    merged, changes, notes = [], [], []
    for old, new in pair_up(numeric(stored), numeric(measured)):
        if new and (why := unusable(new, direction, statistic)):
            raise Refusal(f"{new.title}: {why}")
        row = compare_pair(old, new, 0, direction, statistic)
        if policy.keep == "best" and old and new and row.verdict in ("slower", "same"):
            merged.append(replace(old, name=new.name, params=new.params))
        elif policy.keep == "best" and old and not new and not policy.remove_missing:
            merged.append(old)
            notes.append(f"{old.title}: kept, but not measured; --remove-missing drops it")
        else:
            if new:
                merged.append(new)
            if row.verdict != "same":
                changes.append(row)
    return merged, [*map(_line, worst_first(changes)), *notes]


def hardware_notes(stored: str, measured: str, policy: Policy) -> list[str]:
    if not stored or stored == measured:
        return []
    mismatch = f"hardware differs: stored from {stored}, measured on {measured or 'unknown'}"
    if policy.keep == "best":
        raise Refusal(f"{mismatch}; the best of two machines means nothing, so use --policy latest")
    return [mismatch]


def _line(row: Comparison) -> str:
    old, new = quantity(row.reference, row.unit), quantity(row.current, row.unit)
    if row.verdict == "added":
        return f"{row.title}: added, {new}"
    if row.verdict == "missing":
        return f"{row.title}: removed, was {old}"
    if row.verdict == "invalid":
        return f"{row.title}: now {new} ({row.note})"
    return f"{describe(row)}: {old} -> {new}"
