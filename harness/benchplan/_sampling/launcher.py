"""Launches the sides of a case, and keeps the record of each launch."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._base.scratch import remove
from benchplan._model.experiment import Experiment
from benchplan._model.health import Health, Watch, no_watch
from benchplan._model.observation import Ending, Launch, Observation, SideName
from benchplan._model.series import Series
from benchplan._sampling import host
from benchplan._sampling.collecting import only_new
from benchplan._sampling.command import Command
from benchplan._sampling.log import Log
from benchplan._sampling.process import Guardian, LiveLaunch
from benchplan._sampling.suites.suite import Launches, Suite, suite_for

# Its value does nothing but take up room. Python and bench.h copy it to the heap as they start,
# which shifts all that they allocate later, and the kernel puts it before the stack.
_PADDING_VARIABLE = "BENCHPLAN_PADDING"
# Less may fit into a hole in the heap, and so shift nothing.
_LEAST_PADDING_BYTES = 8192
# An odd number of malloc's 16 bytes, so that four launches come to each place in a cache line.
_PADDING_STEP_BYTES, _PAGE_BYTES = 97 * 16, 4096


class Observer(Protocol):
    """Reads what a launch left behind.

    Attributes:
        output: Where it wants what the workload prints; None if it does not.
    """

    output: Path | None

    def observe(self, launch: Launch, ending: Ending, results: Path) -> Observation: ...


class _Unstarted(Exception):
    """Has the side, and why it could not be started."""


class Launcher:
    """Serves one attempt, whose time starts now. `serve` answers bench workloads in its place."""

    def __init__(
        self,
        experiment: Experiment,
        commands: Mapping[SideName, Command],
        observer: Observer,
        log: Log,
        serve: Callable[[Launches, bool], None] | None = None,
        watch: Watch = no_watch,
    ) -> None:
        self._serve = serve
        self._experiment, self._commands, self._observer = experiment, commands, observer
        self._deadline = time.monotonic() + experiment.timeout_minutes * 60
        self._watch = watch
        self._host_timed: set[str] = set()
        self._suite = suite_for(experiment)
        self._idle: list[Guardian] | None = None
        self.log = log
        self.observations: list[Observation] = []

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    @property
    def has_devices(self) -> bool:
        return self._experiment.case.platform.gpu

    @contextlib.contextmanager
    def keeping_guardians(self) -> Iterator[None]:
        """Lets launches share them, unless one would keep what `only_new` holds for its launch."""
        self._idle = None if self._experiment.reading.files else []
        try:
            yield
        finally:
            idle, self._idle = self._idle or [], None
            for guardian in idle:
                guardian.close()

    def look_at_cards(self) -> list[Health]:
        with self._watch() as health:
            pass
        return health

    def launch(self, side: SideName, warmup: bool = False) -> Observation:
        (observation,) = self.launch_together([side], warmup)
        return observation

    def launch_together(
        self,
        sides: Sequence[SideName],
        warmup: bool = False,
        is_open: Callable[[Series], bool] = lambda _: True,
    ) -> list[Observation]:
        """Several sides take turns, and time only the series that are open.

        If one times out or cannot start, it alone is recorded.
        """
        self._get_ready(sides)
        first = len(self.observations)
        lives: dict[SideName, LiveLaunch] = {}
        suite = self._suite if len(sides) > 1 else Suite()
        is_open = suite.choose(is_open)

        def start_in_turn(stack: contextlib.ExitStack) -> Launches:
            for side in sides:
                try:
                    lives[side] = self._start(side, first + len(lives), suite, stack)
                except InputError as error:
                    raise _Unstarted(side, str(error)) from None
                yield lives[side], self._commands[side]

        with self._watch() as health, contextlib.ExitStack() as stack:
            try:
                launches = suite.admit(start_in_turn(stack), stack)
                self._accompany(launches, len(sides) > 1, suite, is_open)
            except _Unstarted as unstarted:
                side, reason = unstarted.args
                launch = Launch(side, first, warmup, time.time())
                self.observations.append(Observation(launch, Ending("unstarted", 0, reason)))
                return self.observations[first:]
            finished = {side: live for side, live in lives.items() if live.over}
        self.log.end_line()
        for side, live in finished.items():
            ending, seconds = live.close()
            index = len(self.observations)
            launch = Launch(
                side, index, warmup, live.started, seconds, len(sides) > 1, *live.memory
            )
            launch = replace(launch, health=health)
            if live.refusal:
                self.observations.append(Observation(launch, problem=live.refusal))
            else:
                command = self._commands[side]
                if self._observer.output:
                    self._printed(side).replace(self._observer.output)
                self.observations.append(self._observer.observe(launch, ending, command.results))
        self.observations[first:] = suite.review(self.observations[first:])
        return self.observations[first:]

    def forget_caches(self) -> bool:
        """Returns whether any side had cached something."""
        homes = [command.home for command in self._commands.values() if command.home]
        return sum(home.restore() for home in homes) > 0

    def use_host_clock(self, names: set[str]) -> bool:
        """Has later launches time these without a device's clock. Returns whether any is new."""
        if names <= self._host_timed:
            return False
        from benchplan.bench._clocks import HOST_CLOCK_VARIABLE

        self._host_timed |= names
        variable = {HOST_CLOCK_VARIABLE: "\n".join(sorted(self._host_timed))}
        self._commands = {
            side: replace(command, variables=command.variables | variable)
            for side, command in self._commands.items()
        }
        return True

    def discard(self, observations: Sequence[Observation], reason: str) -> None:
        for item in observations:
            launch = replace(item.launch, discarded=reason)
            self.observations[launch.index] = replace(item, launch=launch)

    def _get_ready(self, sides: Sequence[SideName]) -> None:
        sampling = self._experiment.sampling
        if self.observations and sampling.cooldown:
            time.sleep(min(sampling.cooldown, self.seconds_left))
        for side in sides:
            for folder in (self._commands[side].results, self._commands[side].private):
                remove(folder)
                folder.mkdir(parents=True)
        if sampling.evict_caches:
            host.evict_cpu_caches()

    def _printed(self, side: SideName) -> Path:
        return self._commands[side].private.with_name("printed")

    def _start(
        self, side: SideName, index: int, suite: Suite, stack: contextlib.ExitStack
    ) -> LiveLaunch:
        experiment, command = self._experiment, self._commands[side]
        if not command.cwd.is_dir():
            raise InputError(f"the folder {experiment.sides[side].cwd} (`cwd`) is missing")
        if experiment.converses:
            from benchplan._sampling.bench.channel import make_pipes

            make_pipes(command.private)
        if not experiment.sampling.conversing:
            files = experiment.reading.files
            stack.enter_context(only_new(files, command.cwd, command.results, command.device))
        raw = stack.enter_context(self._printed(side).open("wb")) if self._observer.output else None
        transcript = self.log.transcript(f"{side}, launch {index}")
        command = self._padded(side, suite.prepare(command, stack))
        live = LiveLaunch(command, self._deadline, transcript, raw, self._idle)
        stack.callback(live.close)
        return live

    def _padded(self, side: SideName, command: Command) -> Command:
        """Both sides of a pair get the same, so that it adds no noise where nothing has moved."""
        if self._experiment.sampling.layout == "shipped":
            return command
        earlier = sum(item.launch.side == side for item in self.observations)
        size = _LEAST_PADDING_BYTES + earlier * _PADDING_STEP_BYTES % _PAGE_BYTES
        return replace(command, variables={**command.variables, _PADDING_VARIABLE: "." * size})

    def _accompany(
        self,
        launches: Launches,
        has_company: bool,
        suite: Suite,
        is_open: Callable[[Series], bool],
    ) -> None:
        if not self._experiment.converses:
            lives = [live for live, _ in launches]
            suite.take_turns()
            for live in lives:
                live.wait()
        elif self._serve:
            self._serve(launches, has_company)
        else:
            from benchplan._sampling.bench.schedule import converse

            converse(launches, has_company, is_open, self._experiment.tolerance_for)
