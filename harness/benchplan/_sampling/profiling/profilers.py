"""The profilers that `explain` tries: torch.profiler, py-spy and perf."""

from __future__ import annotations

import os
import posixpath
import re
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from collections import Counter
from pathlib import Path
from typing import ClassVar, NamedTuple

import msgspec
from msgspec.structs import replace

from benchplan._model.codec import Finite
from benchplan._model.experiment import Experiment
from benchplan._model.explanation import Part, PartKind
from benchplan._model.series import title_of
from benchplan._sampling.command import Command
from benchplan.bench._profiling import SUMMARIES, VARIABLE

_OUTSIDE = "(outside any operator)"

_PY_SPY_STACKS = "stacks.txt"
_PY_SPY_HERTZ = 400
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
_COMPREHENSIONS = ("<genexpr>", "<listcomp>", "<dictcomp>", "<setcomp>")
# With less of a launch in Python than this, the work is done by some other program.
_LEAST_SHARE = 0.2

_PERF_DATA, _PERF_TABLE = "perf.data", "functions.txt"
_PERF_REMEDY = "install it on the machine, as with `apt install linux-perf`"
_PERF_ROW = re.compile(r"^\s*(\d+)\s*\t(.*?)\s*\t\[.\] (.*?)\s*$", re.MULTILINE)
_NO_SYMBOL = "(no symbol)"
_PERF_HERTZ = 997
_NANOSECOND = 1e-9
_REPORT_SECONDS = 20


class Spot(NamedTuple):
    """Where time was spent. `series` is empty in a profile of the whole launch."""

    name: str
    kind: PartKind = "function"
    file: str = ""
    series: str = ""


class Cost(NamedTuple):
    seconds: float
    calls: float | None = None


Profile = dict[Spot, Cost]


class ProfilerError(Exception):
    """It is missing, or it failed. The text says why, and becomes a note."""


class Profiler(ABC):
    """Wraps a launch, and reads what that left.

    Attributes:
        most_calls: Of a `bench` function in one batch.
        most_batches: For one series.
        bears_stopping: Whether a side may be stopped while the other has its turn.
        sample_seconds: The time that one of its samples stands for; 0 if it does not sample.
    """

    name: ClassVar[str]
    most_calls: ClassVar[int] = 10**9
    most_batches: ClassVar[int] = 100
    bears_stopping: ClassVar[bool] = False
    sample_seconds: ClassVar[float] = 0.0

    def suits(self, experiment: Experiment, command: Command) -> bool:
        return True

    def is_vague(self, part: Part) -> bool:
        """Whether it only stands for code that this profiler cannot see into."""
        return False

    @abstractmethod
    def wrap(self, command: Command, folder: Path) -> Command:
        """Returns a command that leaves its raw profile in `folder`."""

    @abstractmethod
    def read(
        self, experiment: Experiment, command: Command, folder: Path, seconds: float
    ) -> Profile:
        """`seconds` is how long the launch took. Nothing means that it is not for this workload."""


def find_tool(name: str, command: Command, remedy: str) -> str:
    """Looks in the case's environment, then in the runner's, then on the host."""
    folders = [command.variables["PATH"], os.path.dirname(sys.executable), os.getenv("PATH", "")]
    if tool := shutil.which(name, path=":".join(filter(None, folders))):
        return os.path.abspath(tool)
    raise ProfilerError(f"{name} is not installed; {remedy}")


def under(tool: list[str], command: Command) -> Command:
    return replace(command, argv=[*tool, *command.located_argv()], program=None)


def is_compiled(command: Command) -> bool:
    """Whether the program is neither Python, nor a script or shell that may start it."""
    program = Path(command.located_argv()[0])
    if program.name.startswith("python") or program.name in ("sh", "bash", "env"):
        return False
    with program.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


class _Part(msgspec.Struct):
    """One without a name is the batch itself."""

    name: str
    on_device: bool
    seconds: Finite
    calls: Finite


class _Batch(msgspec.Struct):
    name: str
    params: dict[str, str]
    parts: list[_Part]


class Torch(Profiler):
    """Operators and kernels, from torch.profiler inside a `benchplan.bench` script."""

    name = "torch"
    # Each call adds events, which take far longer to sum up than to record.
    most_calls = 30
    most_batches = 5
    bears_stopping = True

    def suits(self, experiment: Experiment, command: Command) -> bool:
        return experiment.converses and not is_compiled(command)

    def is_vague(self, part: Part) -> bool:
        return part.name == _OUTSIDE

    def wrap(self, command: Command, folder: Path) -> Command:
        return replace(command, variables={**command.variables, VARIABLE: str(folder)})

    def read(
        self, experiment: Experiment, command: Command, folder: Path, seconds: float
    ) -> Profile:
        if not (folder / SUMMARIES).exists():
            return {}
        try:
            batches = msgspec.json.Decoder(_Batch).decode_lines((folder / SUMMARIES).read_bytes())
        except msgspec.DecodeError as error:
            raise ProfilerError(f"{SUMMARIES} cannot be read: {error}") from None
        profile: Profile = {}
        for batch in batches:
            series = title_of(batch.name, batch.params)
            for part in batch.parts:
                if part.name:
                    spot = Spot(part.name, "kernel" if part.on_device else "operator", "", series)
                    cost = Cost(part.seconds, part.calls)
                elif part.on_device:
                    continue  # The span of the batch on the device, which holds its kernels.
                else:
                    spot, cost = Spot(_OUTSIDE, series=series), Cost(part.seconds)
                # The quickest batch is the least disturbed.
                if spot not in profile or cost.seconds < profile[spot].seconds:
                    profile[spot] = cost
        return _without_waits(profile) if any(s.name != _OUTSIDE for s in profile) else {}


def _without_waits(profile: Profile) -> Profile:
    """A host that waits for a slow kernel would otherwise count it a second time."""
    return {
        spot: cost
        for spot, cost in profile.items()
        if not (spot.kind == "operator" and spot.name.endswith("Synchronize"))
    }


class PySpy(Profiler):
    """Python functions, sampled from outside."""

    name = "py-spy"
    sample_seconds = 1 / _PY_SPY_HERTZ

    def suits(self, experiment: Experiment, command: Command) -> bool:
        return not is_compiled(command)

    def is_vague(self, part: Part) -> bool:
        """A timed function that goes straight into compiled code."""
        return part.name.endswith("<lambda>") or _TIMED_BY_BENCH.endswith(f"/{part.place}")

    def wrap(self, command: Command, folder: Path) -> Command:
        tool = find_tool("py-spy", command, "add it to the case's environment")
        flags = [
            "--subprocesses",
            "--idle",
            "--function",
            "--full-filenames",
            f"--rate={_PY_SPY_HERTZ}",
        ]
        output = ["--format=raw", f"--output={folder / _PY_SPY_STACKS}"]
        return under([tool, "record", *flags, *output, "--"], command)

    def read(
        self, experiment: Experiment, command: Command, folder: Path, seconds: float
    ) -> Profile:
        if not (folder / _PY_SPY_STACKS).exists():
            return {}
        samples: Counter[Spot] = Counter()
        for line in (folder / _PY_SPY_STACKS).read_text(errors="replace").splitlines():
            stack, _, count = line.rpartition(" ")
            is_timed = _TIMED.search(stack) and _FIRST_CALL not in stack
            counts = count.isdecimal() and (is_timed or not experiment.converses)
            if counts and (spot := _spot(_FRAME.findall(stack))):
                samples[spot] += int(count)
        if not experiment.converses and samples.total() < _LEAST_SHARE * seconds * _PY_SPY_HERTZ:
            return {}
        return {spot: Cost(count / _PY_SPY_HERTZ) for spot, count in samples.items()}


def _spot(frames: list[tuple[str, str]]) -> Spot | None:
    """Charges the standard library's time, and a comprehension's, to the function that asked."""
    if frames and _STANDARD_LIBRARY.search(frames[-1][1]) and _WAITING.search(frames[-1][1]):
        return None
    own = [(name, file) for name, file in frames if not _STANDARD_LIBRARY.search(file)]
    named = [(name, file) for name, file in own or frames if not name.endswith(_COMPREHENSIONS)]
    if not named:
        return None
    name, file = named[-1]
    folder, base = posixpath.split(file)
    # The sides lie in different folders, so little more than a file's name is the same on both.
    if base == "__init__.py":
        base = f"{posixpath.basename(folder)}/{base}"
    return Spot(name, file=base)


class Perf(Profiler):
    """Compiled functions, sampled by Linux."""

    name = "perf"
    sample_seconds = 1 / _PERF_HERTZ

    def is_vague(self, part: Part) -> bool:
        return part.name == _NO_SYMBOL or part.place.startswith(("python", "libpython"))

    def wrap(self, command: Command, folder: Path) -> Command:
        # The clock, since virtual machines have no counters; its periods are nanoseconds.
        flags = ["--event=cpu-clock", f"--freq={_PERF_HERTZ}", "--no-buildid-cache", "--quiet"]
        tool = [find_tool("perf", command, _PERF_REMEDY), "record", *flags]
        return under([*tool, f"--output={folder / _PERF_DATA}", "--"], command)

    def read(
        self, experiment: Experiment, command: Command, folder: Path, seconds: float
    ) -> Profile:
        report = [
            find_tool("perf", command, _PERF_REMEDY),
            "report",
            f"--input={folder / _PERF_DATA}",
        ]
        report += ["--stdio", "--quiet", "--fields=period,dso,sym", "--field-separator=\t"]
        try:
            done = subprocess.run(
                report, env=command.variables, capture_output=True, timeout=_REPORT_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise ProfilerError(f"`perf report` did not end in {_REPORT_SECONDS} s") from None
        # Kept, since the programs that give perf.data its names may be gone when it is opened.
        (folder / _PERF_TABLE).write_bytes(done.stdout)
        periods: Counter[Spot] = Counter()
        for period, library, symbol in _PERF_ROW.findall(done.stdout.decode(errors="replace")):
            name = _NO_SYMBOL if symbol.startswith("0x") else symbol
            periods[Spot(name, file=library)] += int(period)
        return {spot: Cost(period * _NANOSECOND) for spot, period in periods.items()}


# Of those that suit a case, the first is tried first.
PROFILERS = (Torch(), PySpy(), Perf())
