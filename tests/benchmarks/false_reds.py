"""How often an unchanged case is red for any reason, and how often a slowdown is caught."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from tests.benchmarks import gate_replay
from tests.benchmarks.comparisons import (
    SLOWER_BY_30,
    SOURCES,
    UNCHANGED,
    Kernel,
    with_benchplan,
)
from tests.benchmarks.rows import Row

_RUNS = 30


def replay(_: Path) -> Iterator[Row]:
    """Against a control, on the recorded timings of a busy machine."""
    if not (data := os.environ.get("BENCHPLAN_CONFORMANCE")):
        yield Row("The busy recording", "", "", "not replayed: set BENCHPLAN_CONFORMANCE")
        return
    noise = gate_replay.recorded(Path(data, "timings", "busy.txt"))
    same, slower = gate_replay.replay(noise), gate_replay.replay(noise, 1.1)
    red, caught = same.shares["slower"] + same.shares["inconclusive"], slower.shares["slower"]
    title, cost = "On the busy recording, ", "{0.mean_pairs:.1f} pairs".format
    yield Row(f"{title}unchanged is red", cost(same), "", f"{red:.2%}", "at most 1%", red <= 0.01)
    yield Row(
        f"{title}10% is caught", cost(slower), "", f"{caught:.2%}", "at least 95%", caught >= 0.95
    )


def baseline(folder: Path) -> Iterator[Row]:
    """Real runs of a NumPy kernel against the one baseline that its first run gave."""
    kernel = Kernel("NumPy", [sys.executable, str(SOURCES / "numpy_kernel.py")], {})
    with_benchplan(folder, kernel, UNCHANGED, control=False)
    accept = [sys.executable, "-m", "benchplan", "accept", "plan.yml", "--results", "out"]
    subprocess.run(accept, cwd=folder, check=True, capture_output=True)
    rounds = [
        [with_benchplan(folder, kernel, work, control=False) for work in (UNCHANGED, SLOWER_BY_30)]
        for _ in range(_RUNS)
    ]
    targets = {"unchanged": ("at most 1", (0, 1)), "30% slower": (f"all {_RUNS}", (_RUNS,))}
    for outcomes, (name, (target, allowed)) in zip(
        zip(*rounds, strict=True), targets.items(), strict=True
    ):
        red = sum(item.red for item in outcomes)
        launches = f"{mean(item.launches for item in outcomes):.1f} launches"
        title = f"NumPy against its stored baseline, {name}"
        yield Row(title, launches, "", f"{red} of {_RUNS} red", target, red in allowed)


PARTS = {"replay": replay, "baseline": baseline}
