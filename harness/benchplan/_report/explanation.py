"""Words an explanation as tables, for the terminal and the page."""

from __future__ import annotations

from typing import NamedTuple

from benchplan._model.explanation import Explanation, Part
from benchplan._report import wording

_WIDEST_CELL = 70


class Table(NamedTuple):
    """The first `texts` columns hold text, and the others figures."""

    title: str
    headings: list[str]
    rows: list[list[str]]
    texts: int


def tables(explanation: Explanation) -> list[Table]:
    found = [_parts(explanation)] if explanation.parts else []
    rows = [
        [item.name, item.kind, item.control or "none", item.treatment or "none"]
        for item in explanation.differences
    ]
    if rows:
        found.append(Table("What else differs", ["Name", "Kind", "Control", "Treatment"], rows, 4))
    return found


def terminal_lines(explanation: Explanation) -> list[str]:
    lines = []
    for table in tables(explanation):
        rows = [
            [wording.one_line(cell, _WIDEST_CELL) for cell in row]
            for row in (table.headings, *table.rows)
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines.append(f"{table.title}:")
        for row in rows:
            cells = [
                cell.ljust(width) if at < table.texts else cell.rjust(width)
                for at, (cell, width) in enumerate(zip(row, widths, strict=True))
            ]
            lines.append(f"  {'  '.join(cells)}".rstrip())
    return lines + [f"Note: {note}" for note in explanation.notes]


def _parts(explanation: Explanation) -> Table:
    parts = explanation.parts
    kinds = sorted({part.kind for part in parts} - {"function"}) or ["function"]
    names = [" or ".join(kinds).capitalize(), "In"]
    if parts[0].control is None:
        rows = [[p.name, p.place, wording.duration(p.treatment), f"{p.share:.0%}"] for p in parts]
        title = f"Where the time goes, by {explanation.profiler}"
        return Table(title, [*names, "Time", "Of the whole"], rows, 2)
    headings = [*names, "Control", "Treatment", "Change", "Adds to the whole"]
    rows = [[p.name, p.place, *_times(p), p.change, f"{p.share:+.1%}"] for p in parts]
    if any(len(set(part.calls)) > 1 for part in parts):
        headings.append("Calls")
        for row, part in zip(rows, parts, strict=True):
            row.append(" to ".join(map(wording.number, dict.fromkeys(part.calls))))
    return Table(f"Where the time differs, by {explanation.profiler}", headings, rows, 2)


def _times(part: Part) -> list[str]:
    return [wording.duration(seconds or None) for seconds in (part.control, part.treatment)]
