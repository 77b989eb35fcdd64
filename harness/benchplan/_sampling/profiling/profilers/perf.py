"""Compiled functions, sampled by Linux's perf."""

from __future__ import annotations

import re
import subprocess
from collections import Counter
from pathlib import Path

from benchplan._model.experiment import Experiment
from benchplan._model.explanation import Part
from benchplan._sampling.command import Command
from benchplan._sampling.profiling.profiler import (
    Cost,
    Profile,
    Profiler,
    ProfilerError,
    Spot,
    find_tool,
    under,
)

_DATA, _TABLE = "perf.data", "functions.txt"
_REMEDY = "install it on the machine, as with `apt install linux-perf`"
_ROW = re.compile(r"^\s*(\d+)\s*\t(.*?)\s*\t\[.\] (.*?)\s*$", re.MULTILINE)
_NAMELESS = "(no symbol)"
_RATE = 997
_NANOSECOND = 1e-9
_REPORT_SECONDS = 20


class Perf(Profiler):
    name = "perf"
    rank = 0
    sample_seconds = 1 / _RATE

    def is_vague(self, part: Part) -> bool:
        return part.name == _NAMELESS or part.place.startswith(("python", "libpython"))

    def wrap(self, command: Command, folder: Path) -> Command:
        # The clock, since virtual machines have no counters; its periods are nanoseconds.
        flags = ["--event=cpu-clock", f"--freq={_RATE}", "--no-buildid-cache", "--quiet"]
        tool = [find_tool("perf", command, _REMEDY), "record", *flags]
        return under([*tool, f"--output={folder / _DATA}", "--"], command)

    def read(
        self, experiment: Experiment, command: Command, folder: Path, seconds: float
    ) -> Profile:
        report = [find_tool("perf", command, _REMEDY), "report", f"--input={folder / _DATA}"]
        report += ["--stdio", "--quiet", "--fields=period,dso,sym", "--field-separator=\t"]
        try:
            done = subprocess.run(
                report, env=command.variables, capture_output=True, timeout=_REPORT_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise ProfilerError(f"`perf report` did not end in {_REPORT_SECONDS} s") from None
        # Kept, since the programs that give perf.data its names may be gone when it is opened.
        (folder / _TABLE).write_bytes(done.stdout)
        periods: Counter[Spot] = Counter()
        for period, library, symbol in _ROW.findall(done.stdout.decode(errors="replace")):
            name = _NAMELESS if symbol.startswith("0x") else symbol
            periods[Spot(name, file=library)] += int(period)
        return {spot: Cost(period * _NANOSECOND) for spot, period in periods.items()}


PROFILER = Perf()
