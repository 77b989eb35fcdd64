"""A chart with two axes. Positions run from 0 to 100, from the top left; plot.html.j2 draws it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from benchplan._report.page.axis import Ticks


class Mark(NamedTuple):
    """`tone` is a class of the style sheet, and `span` the two ends of an interval along y."""

    x: float
    y: float
    title: str
    tone: str = ""
    span: tuple[float, float] | None = None


class Upright(NamedTuple):
    x: float
    tone: str


@dataclass
class Plot:
    """`lines` are by their class in the style sheet. `y_ticks` count from the bottom."""

    description: str
    x_ticks: Ticks
    y_ticks: Ticks
    lines: dict[str, list[Mark]]
    uprights: list[Upright] = field(default_factory=list)
