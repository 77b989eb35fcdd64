"""Draws a series' value, and its change, against a numeric parameter such as a shape's size."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from benchplan._model.changes import SeriesChange
from benchplan._model.series import title_of
from benchplan._report import wording
from benchplan._report.page.axes import Axis, ChangeAxis, Mark, Plot, evenly
from benchplan._report.run import Overview, Row

_CHARTS = 6
_POINTS = 60
_LABELS = 5


class _Point(NamedTuple):
    row: Row
    change: SeriesChange
    sizes: dict[str, float]
    others: dict[str, str]


class _Curve(NamedTuple):
    parameter: str
    points: list[_Point]


@dataclass
class SizeChart:
    """`row` has its most telling point, and `indexes` are those of all its rows."""

    row: Row
    indexes: list[int]
    series: str
    parameter: str
    values: Plot
    changes: Plot


def size_charts(run: Overview) -> tuple[list[SizeChart], int]:
    """Returns the charts with the most telling changes, and how many could be drawn."""
    families: dict[Hashable, list[_Point]] = defaultdict(list)
    for point in _points(run):
        series = point.change.row
        named = tuple(point.others.items()), tuple(point.sizes)
        families[point.row.report.case.name, series.name, series.unit, named].append(point)
    curves = [curve for points in families.values() for curve in _curves(points)]
    curves = [curve for curve in curves if not _would_mislead(curve)]
    curves.sort(key=lambda curve: min(point.change.rank for point in curve.points))
    return [_chart(curve) for curve in curves[:_CHARTS]], len(curves)


def _would_mislead(curve: _Curve) -> bool:
    """A flat line must not stand for a case that failed in some other way."""
    failed = any(point.row.report.red for point in curve.points)
    return failed and not any(point.change.is_news for point in curve.points)


def _points(run: Overview) -> Iterator[_Point]:
    for row in run.rows:
        for change in row.changes:
            series = change.row
            params = {**row.axes, **series.params}
            sizes = {name: size for name, text in params.items() if (size := _size(text))}
            if sizes and series.slowdown and min(series.current or 0, series.reference or 0) > 0:
                others = {name: text for name, text in params.items() if name not in sizes}
                yield _Point(row, change, sizes, others)


def _size(text: str) -> float | None:
    try:
        size = float(text)
    except ValueError:
        return None
    return size if 0 < size < math.inf else None


def _curves(points: list[_Point]) -> list[_Curve]:
    """The parameter with the most values is the axis. Others split it, unless they follow it."""
    counts = {name: len({point.sizes[name] for point in points}) for name in points[0].sizes}
    parameter = max(counts, key=counts.__getitem__)
    fixed = [name for name in counts if counts[name] == 1 or counts[parameter] < len(points)]
    fixed = [name for name in fixed if name != parameter]
    groups: dict[tuple[float, ...], list[_Point]] = defaultdict(list)
    for point in sorted(points, key=lambda point: point.sizes[parameter]):
        shown = {name: f"{point.sizes[name]:.15g}" for name in fixed}
        groups[tuple(point.sizes[name] for name in fixed)].append(
            point._replace(others={**point.others, **shown})
        )
    return [
        _Curve(parameter, group)
        for group in groups.values()
        if group[0].sizes[parameter] < group[-1].sizes[parameter]
    ]


def _chart(curve: _Curve) -> SizeChart:
    parameter, points = curve.parameter, evenly(curve.points, _POINTS)
    worst = min(curve.points, key=lambda point: point.change.rank)
    if worst not in points:
        points = sorted([*points, worst], key=lambda point: point.sizes[parameter])
    series, unit = title_of(worst.change.row.name, worst.others), worst.change.row.unit
    sizes = [point.sizes[parameter] for point in points]
    x = Axis(sizes, log=True)
    x_ticks = [(x.at(size), wording.number(size)) for size in evenly(sizes, _LABELS)]
    values = {
        "control": [point.change.before or 0 for point in points],
        "treatment": [point.change.row.current or 0 for point in points],
    }
    y = Axis([*values["control"], *values["treatment"]], log=True, unit=unit)
    lines = {
        side: [
            Mark(
                x.at(size),
                100 - y.at(value),
                f"{parameter}={size:g}: {wording.quantity(value, unit)}",
            )
            for size, value in zip(sizes, own, strict=True)
        ]
        for side, own in values.items()
    }
    change_axis = ChangeAxis(point.change for point in points)
    marks = [
        _change_mark(x.at(size), f"{parameter}={size:g}", point.change, change_axis)
        for size, point in zip(sizes, points, strict=True)
    ]
    return SizeChart(
        worst.row,
        sorted({point.row.index for point in curve.points}),
        series,
        parameter,
        Plot(f"{series} against {parameter}", x_ticks, y.ticks, lines),
        Plot(
            f"The change of {series} against {parameter}",
            x_ticks,
            change_axis.ticks,
            {"control": marks},
        ),
    )


def _change_mark(x: float, name: str, change: SeriesChange, axis: ChangeAxis) -> Mark:
    span = axis.span(change) if change.is_news else None
    return Mark(
        x,
        100 - axis.at(change.row.slowdown or 1),
        f"{name}: {change.words}",
        change.row.verdict,
        (100 - span[0], 100 - span[1]) if span else None,
    )
