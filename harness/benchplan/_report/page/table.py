"""Chooses the columns and the filters of the table of cases."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from benchplan._report import wording
from benchplan._report.run import Row, Run


class Column(NamedTuple):
    """`value` is what the column sorts by."""

    name: str
    value: Callable[[Row], float | None]
    text: Callable[[Row], str]


def _duration_column(name: str, seconds: Callable[[Row], float | None]) -> Column:
    return Column(name, seconds, lambda row: wording.duration(seconds(row)))


def _slowdown(row: Row) -> float | None:
    return row.changes[0].row.slowdown if row.changes else None


_COLUMNS = (
    Column("Change", _slowdown, lambda row: row.change),
    _duration_column("Time", lambda row: row.times[0]),
    _duration_column("Reference", lambda row: row.times[1]),
    _duration_column("Compile", lambda row: row.report.compile_duration),
    Column(
        "Efficiency",
        lambda row: row.report.efficiency,
        lambda row: wording.efficiency(row.report.efficiency),
    ),
)


def columns(run: Run) -> list[Column]:
    return [column for column in _COLUMNS if any(map(column.text, run.rows))]


def facets_of(row: Row) -> dict[str, str]:
    """An axis has a dot before its name, so that one called `case` or `sort` is no other key."""
    axes = {f".{name}": value for name, value in row.axes.items()}
    return {"suite": row.report.case.suite, "platform": row.report.case.platform, **axes}


def filters(run: Run) -> dict[str, list[str]]:
    """Returns the values of each facet in which the cases differ."""
    facets = [facets_of(row) for row in run.rows]
    names = dict.fromkeys(name for own in facets for name in own)
    values = {name: {own.get(name, "") for own in facets} for name in names}
    return {
        name: sorted(own - {""}, key=_numbers_in_order)
        for name, own in values.items()
        if len(own) > 1
    }


def _numbers_in_order(text: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)
