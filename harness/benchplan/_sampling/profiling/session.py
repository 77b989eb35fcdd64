"""Launches each side once under the first profiler that has something to say."""

from __future__ import annotations

import contextlib
import functools
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._base.scratch import remove
from benchplan._model.experiment import Experiment
from benchplan._model.explanation import Part
from benchplan._model.health import Watch
from benchplan._model.observation import Ending, Launch, Observation, SideName
from benchplan._model.series import Series
from benchplan._sampling.command import Command
from benchplan._sampling.launcher import Launcher
from benchplan._sampling.log import Log, Redactor
from benchplan._sampling.profiling import equal_work
from benchplan._sampling.profiling.equal_work import EqualWork
from benchplan._sampling.profiling.profilers import (
    PROFILERS,
    Cost,
    Profile,
    Profiler,
    ProfilerError,
    Spot,
)
from benchplan.bench._adapting import MODE_VARIABLE, PROFILE
from benchplan.bench._clocks import PROFILED_VARIABLE

_PYTHON_FAILED = "Traceback (most recent call last):"
_QUOTED_CHARACTERS = 300

_MOST_GROWN, _MOST_SHRUNK = 15, 5
# Of the whole time.
_LEAST_SHARE = 0.005
# Counts of samples scatter by their square root; a difference must be so many times that.
_LEAST_DEVIATIONS = 3


class _OutOfTime(Exception):
    pass


class _NothingTimed(Exception):
    """A profile would show only how the workload starts."""


class _Unread:
    """An `Observer`: what a profiled launch measures means nothing."""

    output: Path | None = None

    def observe(self, launch: Launch, ending: Ending, results: Path) -> Observation:
        return Observation(launch, ending)


class Session:
    """Leaves each side's raw profile in a folder of its name, inside `folder`.

    Attributes:
        launches: Those under the last profiler that was tried.
    """

    def __init__(
        self,
        experiment: Experiment,
        commands: Mapping[SideName, Command],
        is_wanted: Callable[[Series], bool],
        folder: Path,
        redactor: Redactor,
        seconds: float,
        watch: Watch,
    ) -> None:
        self._watch = watch
        self._experiment, self._commands, self._is_wanted = experiment, commands, is_wanted
        self._folder, self._redactor = folder, redactor
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        self._done: dict[SideName, dict[str, equal_work.Work]] = {}
        self.notes: list[str] = []
        self.launches: list[Launch] = []

    def profile(self, chosen: str = "") -> tuple[str, list[Part]]:
        """Returns the profiler's name and the ranked parts; nothing if no profiler worked.

        A vague answer is returned only if no later profiler has a better one.
        """
        vague: list[tuple[str, list[Part]]] = []
        for profiler in PROFILERS:
            try:
                if (
                    self._is_tried(profiler, chosen)
                    and (parts := self._compare(profiler)) is not None
                ):
                    if not (parts and profiler.is_vague(parts[0])):
                        return profiler.name, parts
                    vague.append((profiler.name, parts))
            except (ProfilerError, InputError, OSError) as error:
                self.notes.append(str(error))
            except _NothingTimed:
                self.notes.append("the workload timed none of the series that were asked for")
                break
            except _OutOfTime:
                self.notes.append(f"profiling was stopped after {self._seconds:.3g} s")
                break
        if not (vague or self.notes):
            self.notes.append("no profiler found anything to show")
        return vague[0] if vague else ("", [])

    def _is_tried(self, profiler: Profiler, chosen: str) -> bool:
        if chosen:
            return profiler.name == chosen
        return profiler.suits(self._experiment, self._commands["treatment"])

    def _compare(self, profiler: Profiler) -> list[Part] | None:
        """Returns None if the profiler has nothing to say of this workload."""
        work, experiment = EqualWork(self._is_wanted, profiler), self._experiment
        sides = list(self._commands)
        # Two sides may not fit one card.
        is_roomy = not experiment.case.platform.gpu
        together = experiment.converses and experiment.can_take_turns and is_roomy
        groups = [sides] if together else [[side] for side in sides]
        benchmark = self._benchmark
        self.launches = []
        profiles: dict[SideName, Profile] = {}
        for group in groups:
            profiles |= self._launch(profiler, group, work)
            self.notes += work.problems
            if experiment.converses and not work.has_worked:
                raise _NothingTimed
            if not profiles["treatment"]:
                return None
        if not all(profiles.values()):
            raise ProfilerError(f"{profiler.name} found nothing in the control")
        if benchmark and all(benchmark in self._done[side] for side in sides):
            new, old = (self._done[side][benchmark].iterations for side in ("treatment", "control"))
            costs = profiles["control"].items()
            profiles["control"] = {spot: Cost(cost.seconds * new / old) for spot, cost in costs}
            self.notes.append(f"both sides' times are for {new:,} iterations of {benchmark}")
        return ranked(profiles["treatment"], profiles.get("control"), profiler.sample_seconds)

    @functools.cached_property
    def _benchmark(self) -> str:
        """The one to profile, where the workload uses Google Benchmark and has a control."""
        if self._experiment.sampling.driver != "flags" or not self._experiment.control:
            return ""
        for side, command in self._commands.items():
            self._run("survey", {side: equal_work.surveying(command)})
        return equal_work.slowed_most(
            self._done["treatment"], self._done["control"], self._is_wanted
        )

    def _launch(
        self, profiler: Profiler, sides: list[SideName], work: EqualWork
    ) -> dict[SideName, Profile]:
        wrapped = {side: profiler.wrap(self._command(side), self._folder / side) for side in sides}
        launches = self._run(profiler.name, wrapped, work)
        self.launches += launches
        return {
            one.side: profiler.read(
                self._experiment, self._commands[one.side], self._folder / one.side, one.elapsed
            )
            for one in launches
        }

    def _command(self, side: SideName) -> Command:
        command = self._commands[side]
        command = replace(command, variables=command.variables | {PROFILED_VARIABLE: "1"})
        if self._experiment.is_adapted:
            return replace(command, variables=command.variables | {MODE_VARIABLE: PROFILE})
        return equal_work.focused(command, self._benchmark) if self._benchmark else command

    def _run(
        self, name: str, commands: dict[SideName, Command], work: EqualWork | None = None
    ) -> list[Launch]:
        sides = list(commands)
        if (seconds := self._deadline - time.monotonic()) <= 0:
            raise _OutOfTime
        experiment = replace(self._experiment, timeout_minutes=seconds / 60)
        with contextlib.ExitStack() as stack:
            for side in sides:
                (self._folder / side).mkdir(parents=True, exist_ok=True)
                stack.callback(self._redact, self._folder / side)
                stack.enter_context(_set_aside(self._commands[side].results))
            stream = stack.enter_context((self._folder / f"{name}.log").open("ab"))
            log = Log(self._redactor, file=stream, marked=True)
            serve = work.serve if work else None
            launcher = Launcher(experiment, commands, _Unread(), log, serve, self._watch)
            observations = launcher.launch_together(sides)
            if experiment.sampling.driver == "flags":
                self._done |= {side: equal_work.work_done(commands[side].results) for side in sides}
        for observation in observations:
            _require_success(name, observation)
        if _PYTHON_FAILED in log.tail():  # py-spy does not pass on an exit code.
            self.notes.append("the workload printed a traceback, so its profile may be cut short")
        return [observation.launch for observation in observations]

    def _redact(self, folder: Path) -> None:
        """Stacks hold the command lines of the workload's processes."""
        for path in folder.glob("*.txt") if self._redactor.secrets else ():
            path.write_bytes(self._redactor.data(path.read_bytes()))


def _require_success(tool: str, observation: Observation) -> None:
    if observation.ending.how == "timeout":
        raise _OutOfTime
    if observation.problem or not observation.ending.clean:
        said = observation.problem or _gist(observation.ending.said)
        raise ProfilerError(f"the {observation.launch.side} failed under {tool}: {said}")


def _gist(output: str) -> str:
    """A profiler says `Error` first and then gives advice; a workload's last line says most."""
    start = output.find("Error:")
    if start < 0 or output[:start].rpartition("\n")[2]:
        start = output.rstrip().rfind("\n") + 1
    return " ".join(output[start:].split())[:_QUOTED_CHARACTERS] or "it said nothing"


@contextlib.contextmanager
def _set_aside(results: Path) -> Iterator[None]:
    """The measured launch's files are the ones to keep, and to accept as goldens."""
    results.mkdir(parents=True, exist_ok=True)
    kept = results.rename(results.with_name(f"{results.name}.measured"))
    try:
        yield
    finally:
        remove(results)
        kept.rename(results)


def ranked(treatment: Profile, control: Profile | None, sample_seconds: float = 0.0) -> list[Part]:
    """Returns what grew, the most first, and then what shrank most."""
    old = _following_moves(control or {}, treatment)
    wholes: defaultdict[str, float] = defaultdict(float)
    for spot, cost in (treatment if control is None else old).items():
        wholes[spot.series] += cost.seconds
    parts = []
    for spot in {**treatment, **old}:
        # A series that the control lacks has nothing to be held against.
        if whole := wholes[spot.series]:
            before, after = old.get(spot, Cost(0.0)), treatment.get(spot, Cost(0.0))
            scatter = math.sqrt((before.seconds + after.seconds) * sample_seconds)
            if control and abs(after.seconds - before.seconds) < _LEAST_DEVIATIONS * scatter:
                continue
            counted = control is not None and (before.calls or after.calls)
            part = Part(
                spot.name,
                spot.kind,
                spot.series or spot.file,
                None if control is None else before.seconds,
                after.seconds,
                (after.seconds - before.seconds) / whole,
                [before.calls or 0, after.calls or 0] if counted else [],
            )
            parts.append(part)
    parts.sort(key=lambda part: -part.share)
    grown = [part for part in parts if part.share >= _LEAST_SHARE]
    shrunk = [part for part in parts if part.share <= -_LEAST_SHARE]
    return grown[:_MOST_GROWN] + shrunk[-_MOST_SHRUNK:]


def _following_moves(old: Profile, new: Profile) -> Profile:
    """Pairs a function with its namesake in another file, as in a program of another name."""
    left = [spot for spot in old if spot not in new]
    came = [spot for spot in new if spot not in old]
    counts = Counter(_anywhere(spot) for spot in left)
    arrivals = Counter(_anywhere(spot) for spot in came)
    homes = {_anywhere(spot): spot for spot in came}
    moves = {
        spot: homes[_anywhere(spot)]
        for spot in left
        if counts[_anywhere(spot)] == arrivals[_anywhere(spot)] == 1
    }
    return {moves.get(spot, spot): cost for spot, cost in old.items()}


def _anywhere(spot: Spot) -> Spot:
    return spot._replace(file="")
