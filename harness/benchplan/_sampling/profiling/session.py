"""Launches each side once under the first profiler that has something to say."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._base.scratch import remove
from benchplan._model.case import Case
from benchplan._model.explanation import Part
from benchplan._model.health import Watch
from benchplan._model.observation import Ending, Launch, Observation, SideName
from benchplan._model.series import Series
from benchplan._sampling.command import Command
from benchplan._sampling.launcher import Launcher
from benchplan._sampling.log import Log, Redactor
from benchplan._sampling.profiling.equal_work import EqualWork
from benchplan._sampling.profiling.profiler import PROFILERS, Profile, Profiler, ProfilerError
from benchplan._sampling.profiling.ranking import ranked

_PYTHON_FAILED = "Traceback (most recent call last):"
_QUOTED_CHARACTERS = 300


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
        case: Case,
        commands: Mapping[SideName, Command],
        is_wanted: Callable[[Series], bool],
        folder: Path,
        redactor: Redactor,
        seconds: float,
        watch: Watch,
    ) -> None:
        self._watch = watch
        self._case, self._commands, self._is_wanted = case, commands, is_wanted
        self._folder, self._redactor = folder, redactor
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        self.notes: list[str] = []
        self.launches: list[Launch] = []

    def profile(self, chosen: str = "") -> tuple[str, list[Part]]:
        """Returns the profiler's name and the ranked parts; nothing if no profiler worked.

        A vague answer is returned only if no later profiler has a better one.
        """
        vague: list[tuple[str, list[Part]]] = []
        for profiler in sorted(PROFILERS.all().values(), key=lambda profiler: -profiler.rank):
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
        return profiler.suits(self._case, self._commands["treatment"])

    def _compare(self, profiler: Profiler) -> list[Part] | None:
        """Returns None if the profiler has nothing to say of this workload."""
        work, sampling = EqualWork(self._is_wanted, profiler), self._case.sampling
        sides = list(self._commands)
        groups = [sides] if sampling.conversing and sampling.turns else [[side] for side in sides]
        self.launches = []
        profiles: dict[SideName, Profile] = {}
        for group in groups:
            profiles |= self._launch(profiler, group, work)
            self.notes += work.problems
            if sampling.conversing and not work.has_worked:
                raise _NothingTimed
            if not profiles["treatment"]:
                return None
        if not all(profiles.values()):
            raise ProfilerError(f"{profiler.name} found nothing in the control")
        return ranked(profiles["treatment"], profiles.get("control"), profiler.sample_seconds)

    def _launch(
        self, profiler: Profiler, sides: list[SideName], work: EqualWork
    ) -> dict[SideName, Profile]:
        wrapped = {side: profiler.wrap(self._commands[side], self._folder / side) for side in sides}
        if (seconds := self._deadline - time.monotonic()) <= 0:
            raise _OutOfTime
        case = replace(self._case, timeout_minutes=seconds / 60)
        with contextlib.ExitStack() as stack:
            for side in sides:
                (self._folder / side).mkdir(parents=True, exist_ok=True)
                stack.callback(self._redact, self._folder / side)
                stack.enter_context(_set_aside(self._commands[side].results))
            stream = stack.enter_context((self._folder / f"{profiler.name}.log").open("ab"))
            log = Log(self._redactor, file=stream, marked=True)
            launcher = Launcher(case, wrapped, _Unread(), log, work.serve, self._watch)
            observations = launcher.launch_together(sides)
        for observation in observations:
            _require_success(profiler, observation)
        if _PYTHON_FAILED in log.tail():  # py-spy does not pass on an exit code.
            self.notes.append("the workload printed a traceback, so its profile may be cut short")
        launches = [observation.launch for observation in observations]
        self.launches += launches
        return {
            one.side: profiler.read(
                case, self._commands[one.side], self._folder / one.side, one.elapsed
            )
            for one in launches
        }

    def _redact(self, folder: Path) -> None:
        """Stacks hold the command lines of the workload's processes."""
        for path in folder.glob("*.txt") if self._redactor.secrets else ():
            path.write_bytes(self._redactor.data(path.read_bytes()))


def _require_success(profiler: Profiler, observation: Observation) -> None:
    if observation.ending.how == "timeout":
        raise _OutOfTime
    if observation.problem or not observation.ending.clean:
        said = observation.problem or _gist(observation.ending.said)
        raise ProfilerError(f"the {observation.launch.side} failed under {profiler.name}: {said}")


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
