"""Python functions, sampled from outside by py-spy."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from pathlib import Path

from benchplan._model.experiment import Experiment
from benchplan._model.explanation import Part
from benchplan._sampling.command import Command
from benchplan._sampling.profiling.profiler import (
    Cost,
    Profile,
    Profiler,
    Spot,
    find_tool,
    is_compiled,
    under,
)

_STACKS = "stacks.txt"
_RATE = 400
_FRAME = re.compile(r";([^;]+?) \(([^;]*):\d+\)(?=;|$)")
_STANDARD_LIBRARY = re.compile(r"^<frozen |/lib/python3[.\d]*t?/(?!(site|dist)-packages/)")
# A thread that is in one of these waits for another thread or process, which has the true cost.
_WAITING = re.compile(
    r"/(threading|queue|selectors|subprocess|futures/thread|multiprocessing/\w+)\.py$"
)
_TIMED_BY_BENCH = "/benchplan/bench/_clocks.py"
# pytest-benchmark makes the calls of a `pedantic` test itself.
_TIMED = re.compile(rf"{_TIMED_BY_BENCH}|;runner \([^;]*/pytest_benchmark/fixture\.py")
# Which may compile, and is all that a series gets if it is not wanted.
_FIRST_CALL = "_first_call ("
_NAMELESS = ("<genexpr>", "<listcomp>", "<dictcomp>", "<setcomp>")
# With less of a launch in Python than this, the work is done by some other program.
_LEAST_SHARE = 0.2


class PySpy(Profiler):
    name = "py-spy"
    rank = 1
    sample_seconds = 1 / _RATE

    def suits(self, experiment: Experiment, command: Command) -> bool:
        return not is_compiled(command)

    def is_vague(self, part: Part) -> bool:
        """A timed function that goes straight into compiled code."""
        return part.name.endswith("<lambda>") or _TIMED_BY_BENCH.endswith(f"/{part.place}")

    def wrap(self, command: Command, folder: Path) -> Command:
        tool = find_tool("py-spy", command, "add it to the case's environment")
        flags = ["--subprocesses", "--idle", "--function", "--full-filenames", f"--rate={_RATE}"]
        output = ["--format=raw", f"--output={folder / _STACKS}"]
        return under([tool, "record", *flags, *output, "--"], command)

    def read(
        self, experiment: Experiment, command: Command, folder: Path, seconds: float
    ) -> Profile:
        if not (folder / _STACKS).exists():
            return {}
        samples: Counter[Spot] = Counter()
        for line in (folder / _STACKS).read_text(errors="replace").splitlines():
            stack, _, count = line.rpartition(" ")
            is_timed = _TIMED.search(stack) and _FIRST_CALL not in stack
            counts = count.isdecimal() and (is_timed or not experiment.converses)
            if counts and (spot := _spot(_FRAME.findall(stack))):
                samples[spot] += int(count)
        if not experiment.converses and samples.total() < _LEAST_SHARE * seconds * _RATE:
            return {}
        return {spot: Cost(count / _RATE) for spot, count in samples.items()}


def _spot(frames: list[tuple[str, str]]) -> Spot | None:
    """Charges the standard library's time, and a comprehension's, to the function that asked."""
    if frames and _STANDARD_LIBRARY.search(frames[-1][1]) and _WAITING.search(frames[-1][1]):
        return None
    own = [(name, file) for name, file in frames if not _STANDARD_LIBRARY.search(file)]
    named = [(name, file) for name, file in own or frames if not name.endswith(_NAMELESS)]
    if not named:
        return None
    name, file = named[-1]
    folder, base = posixpath.split(file)
    # The sides lie in different folders, so little more than a file's name is the same on both.
    if base == "__init__.py":
        base = f"{posixpath.basename(folder)}/{base}"
    return Spot(name, file=base)


PROFILER = PySpy()
