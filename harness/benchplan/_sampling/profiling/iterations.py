"""Profiles one benchmark of a Google Benchmark program, for as many iterations on both sides.

The library runs for a fixed time, so the slower side does less work, and has the same profile.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import msgspec

from benchplan._model.series import Series
from benchplan._model.units import conversion
from benchplan._sampling.command import Command
from benchplan._sampling.suites import flags

_SURVEY_SECONDS = "0.01"
# The library does not report the iterations by which it finds its pace. Only the first of the
# repetitions has those, so they are a few per cent of all.
_SECONDS, _REPETITIONS = "0.05", "25"


class _Row(msgspec.Struct):
    run_name: str = ""
    run_type: str = ""
    iterations: int = 0
    cpu_time: float = 0.0
    time_unit: str = "ns"


class _File(msgspec.Struct):
    benchmarks: list[_Row]


class Work(NamedTuple):
    iterations: int
    seconds: float


def surveying(command: Command) -> Command:
    return _running(command, {"min_time": _SURVEY_SECONDS, "repetitions": "1"})


def focused(command: Command, name: str) -> Command:
    chosen = {"min_time": _SECONDS, "repetitions": _REPETITIONS, "filter": flags.filter_for([name])}
    return _running(command, chosen)


def _running(command: Command, chosen: dict[str, str]) -> Command:
    if flags.min_seconds(command) is None:
        del chosen["min_time"]
    out = {"out": str(command.results / "profiled.json"), "out_format": "json"}
    return flags.with_flags(command, {**chosen, **out, "report_aggregates_only": "false"})


def work_done(results: Path) -> dict[str, Work]:
    """Returns each benchmark's iterations, and the CPU's time for all of them."""
    done: dict[str, Work] = {}
    for path in results.rglob("*.json"):
        with contextlib.suppress(ValueError, msgspec.DecodeError):  # Another file of the program's.
            for row in msgspec.json.decode(path.read_bytes(), type=_File).benchmarks:
                if row.run_type == "iteration" and row.iterations and row.cpu_time:
                    seconds = row.iterations * row.cpu_time * conversion(row.time_unit, "s")
                    before = done.get(row.run_name, Work(0, 0.0))
                    done[row.run_name] = Work(before[0] + row.iterations, before[1] + seconds)
    return done


def slowed_most(
    treatment: dict[str, Work], control: dict[str, Work], is_wanted: Callable[[Series], bool]
) -> str:
    """Returns nothing if the sides share no benchmark that is wanted."""

    def ratio(name: str) -> float:
        new, old = treatment[name], control[name]
        return new.seconds / new.iterations / (old.seconds / old.iterations)

    shared = [name for name in treatment if name in control and is_wanted(Series(name))]
    return max(shared, key=ratio, default="")
