"""Words an explanation as tables, for the terminal and the page."""

from __future__ import annotations

from typing import NamedTuple

from benchplan._model.explanation import Explanation, KernelChange, Part
from benchplan._report import wording

_WIDEST_CELL = 70
_KERNEL_FIGURES = {
    "Registers": "registers",
    "Spills": "spills",
    "Stack, B": "stack_bytes",
    "Shared, B": "shared_bytes",
    "Instructions": "instructions",
}


class Table(NamedTuple):
    """The first `texts` columns hold text, and the others figures."""

    title: str
    headings: list[str]
    rows: list[list[str]]
    texts: int


def tables(explanation: Explanation) -> list[Table]:
    found = [_parts(explanation)] if explanation.parts else []
    if explanation.kernels:
        headings = ["Kernel", "For", *_KERNEL_FIGURES]
        rows = [_kernel_row(kernel) for kernel in explanation.kernels]
        found.append(Table("Kernels whose machine code differs", headings, rows, 2))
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
        figures = range(table.texts, len(table.headings))
        lines += [f"{table.title}:", *(f"  {line}" for line in wording.aligned(rows, figures))]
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


def _kernel_row(kernel: KernelChange) -> list[str]:
    sides = (kernel.control, kernel.treatment)
    cells = [
        " to ".join(dict.fromkeys(str(getattr(code, figure)) if code else "none" for code in sides))
        for figure in _KERNEL_FIGURES.values()
    ]
    return [kernel.name, kernel.architecture, *cells]


def _times(part: Part) -> list[str]:
    return [wording.duration(seconds or None) for seconds in (part.control, part.treatment)]
