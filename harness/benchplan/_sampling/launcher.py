"""Launches the sides of a case, and keeps the record of each launch."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._base.scratch import remove
from benchplan._model.case import Case
from benchplan._model.health import Watch, no_watch
from benchplan._model.observation import Ending, Launch, Observation, SideName
from benchplan._model.series import Series
from benchplan._sampling import host
from benchplan._sampling.collecting import only_new
from benchplan._sampling.command import Command
from benchplan._sampling.live import LiveLaunch
from benchplan._sampling.log import Log


class Observer(Protocol):
    """Reads what a launch left behind.

    Attributes:
        output: Where it wants what the workload prints; None if it does not.
    """

    output: Path | None

    def observe(self, launch: Launch, ending: Ending, results: Path) -> Observation: ...


class Launcher:
    """Serves one attempt, whose time starts now. `serve` answers bench workloads in its place."""

    def __init__(
        self,
        case: Case,
        commands: Mapping[SideName, Command],
        observer: Observer,
        log: Log,
        serve: Callable[[Sequence[tuple[LiveLaunch, Command]]], None] | None = None,
        watch: Watch = no_watch,
    ) -> None:
        self._serve = serve
        self._case, self._commands, self._observer = case, commands, observer
        self._deadline = time.monotonic() + case.timeout_minutes * 60
        self._watch = watch
        self.log = log
        self.observations: list[Observation] = []

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def launch(self, side: SideName, warmup: bool = False) -> Observation:
        (observation,) = self.launch_together([side], warmup)
        return observation

    def launch_together(
        self,
        sides: Sequence[SideName],
        warmup: bool = False,
        is_open: Callable[[Series], bool] = lambda _: True,
    ) -> list[Observation]:
        """Several sides must speak the bench protocol, and time only the series that are open.

        If one times out or cannot start, it alone is recorded.
        """
        self._get_ready(sides)
        first = len(self.observations)
        lives: dict[SideName, LiveLaunch] = {}
        with self._watch() as health, contextlib.ExitStack() as stack:
            for side in sides:
                try:
                    lives[side] = self._start(side, first + len(lives), stack)
                except InputError as error:
                    launch = Launch(side, first, warmup, time.time())
                    self.observations.append(
                        Observation(launch, Ending("unstarted", 0, str(error)))
                    )
                    return self.observations[first:]
            self._accompany(lives, is_open)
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
                results = self._commands[side].results
                self.observations.append(self._observer.observe(launch, ending, results))
        return self.observations[first:]

    def discard(self, observations: Sequence[Observation], reason: str) -> None:
        for item in observations:
            launch = replace(item.launch, discarded=reason)
            self.observations[launch.index] = replace(item, launch=launch)

    def _get_ready(self, sides: Sequence[SideName]) -> None:
        sampling = self._case.sampling
        if self.observations and sampling.cooldown:
            time.sleep(min(sampling.cooldown, self.seconds_left))
        for side in sides:
            for folder in (self._commands[side].results, self._commands[side].private):
                remove(folder)
                folder.mkdir(parents=True)
        if sampling.evict_caches:
            host.evict_cpu_caches()

    def _start(self, side: SideName, index: int, stack: contextlib.ExitStack) -> LiveLaunch:
        case, command = self._case, self._commands[side]
        if not command.cwd.is_dir():
            raise InputError(f"the folder {case.cwd} (`cwd`) is missing")
        if case.sampling.conversing:
            from benchplan._sampling.bench.channel import make_pipes

            make_pipes(command.private)
        else:
            files = case.reading.files
            stack.enter_context(only_new(files, command.cwd, command.results, command.device))
        output = self._observer.output
        raw = stack.enter_context(output.open("wb")) if output else None
        transcript = self.log.transcript(f"{side}, launch {index}")
        live = LiveLaunch(command, self._deadline, transcript, raw)
        stack.callback(live.close)
        return live

    def _accompany(
        self, lives: Mapping[SideName, LiveLaunch], is_open: Callable[[Series], bool]
    ) -> None:
        if not self._case.sampling.conversing:
            (live,) = lives.values()
            live.wait()
            return
        from benchplan._sampling.bench.schedule import converse

        pairs = [(live, self._commands[side]) for side, live in lives.items()]
        if self._serve:
            self._serve(pairs)
        else:
            converse(pairs, is_open, self._case.tolerance_for)
