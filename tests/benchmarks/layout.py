"""Puts code that never runs before small C++ loops, and counts how often the gate is fooled."""

from __future__ import annotations

import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchplan._model.case import LAYOUT_FLAGS
from tests.benchmarks.comparisons import (
    SLOWER_BY_10,
    SOURCES,
    UNCHANGED,
    Kernel,
    Outcome,
    with_benchplan,
)
from tests.benchmarks.rows import Row
from tests.support.bazel import ROOT

# In bytes. The step is an odd number of the 16 by which a compiler moves a function, so the loops
# come to each place in a cache line, and to places all over a page.
PADDINGS = [13 * 16 * step for step in range(1, 21)]


def measure(folder: Path) -> Iterator[Row]:
    yield from rows(*(trials(folder, layout) for layout in ("aligned", "shipped")))


def trials(folder: Path, layout: str) -> dict[int, list[Outcome]]:
    """Returns each padding's outcome against the one before, by how often it repeats its work."""
    programs = [_compile(folder, layout, padding) for padding in PADDINGS]
    found: dict[int, list[Outcome]] = {UNCHANGED: [], SLOWER_BY_10: []}
    for number, program in enumerate(programs):
        kernel = Kernel("loops", [program], {})
        control = {"runner": programs[number - 1], "env": {"REPEATS": UNCHANGED}}
        for repeats, outcomes in found.items():
            outcomes.append(with_benchplan(folder, kernel, repeats, control=control, layout=layout))
    return found


def rows(aligned: dict[int, list[Outcome]], shipped: dict[int, list[Outcome]]) -> Iterator[Row]:
    for repeats, title, target in (
        (UNCHANGED, "Loops that only moved", 0),
        (SLOWER_BY_10, "Loops that moved and do 10% more work", len(PADDINGS)),
    ):
        red = sum(item.red for item in aligned[repeats])
        cells = _describe(aligned[repeats]), _describe(shipped[repeats])
        yield Row(
            f"{title}; `layout: shipped`", *cells, f"{red} red", f"{target} red", red == target
        )


def _compile(folder: Path, layout: str, padding: int) -> str:
    program = folder / f"loops-{layout}-{padding:04}"
    flags = ["-std=c++17", "-O2", *LAYOUT_FLAGS[layout], f"-DPADDING={padding}", f"-I{ROOT / 'cc'}"]
    subprocess.run(["c++", *flags, SOURCES / "loops.cc", "-o", program], check=True)
    return str(program)


def _describe(outcomes: list[Outcome]) -> str:
    ratios = [item.ratio for item in outcomes]
    red = f"{sum(item.red for item in outcomes)} of {len(outcomes)} red"
    return f"{red}; the worst loop reads {min(ratios):.2f} to {max(ratios):.2f}x"
