"""Launches either side of a case, and keeps the record of each launch."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from benchplan._base.errors import InputError
from benchplan._base.scratch import remove
from benchplan._model.case import Case
from benchplan._model.observation import Ending, Launch, Observation, SideName
from benchplan._sampling import host, process
from benchplan._sampling.collecting import only_new
from benchplan._sampling.guardian import Spawn
from benchplan._sampling.log import Log

MAX_READ_OUTPUT_BYTES = 8 * 2**30


class Command(Struct, frozen=True):
    """One side, ready to start.

    Attributes:
        program: The built file, when the runner is a label.
        results: Is emptied for each launch, and then holds its files.
        device: What fills `{device}`.
        watched: Processes whose death ends the workload.
    """

    argv: list[str]
    program: Path | None
    variables: dict[str, str]
    cwd: Path
    results: Path
    device: str
    cpus: list[int]
    watched: list[int]


class Observer(Protocol):
    """Reads what a launch left behind.

    Attributes:
        output: Where it wants what the workload prints; None if it does not.
    """

    output: Path | None

    def observe(self, launch: Launch, ending: Ending, results: Path) -> Observation: ...


class _FloodError(Exception):
    """The workload printed more than can be read."""


class Launcher:
    """Serves one attempt, whose time starts now."""

    def __init__(
        self, case: Case, commands: Mapping[SideName, Command], observer: Observer, log: Log
    ) -> None:
        self._case, self._commands, self._observer = case, commands, observer
        self._deadline = time.monotonic() + case.timeout_minutes * 60
        self.log = log
        self.observations: list[Observation] = []

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def launch(self, side: SideName, warmup: bool = False) -> Observation:
        command, sampling = self._commands[side], self._case.sampling
        if self.observations and sampling.cooldown:
            time.sleep(min(sampling.cooldown, self.seconds_left))
        remove(command.results)
        command.results.mkdir(parents=True)
        if sampling.evict_caches:
            host.evict_cpu_caches()
        started, index = time.time(), len(self.observations)
        try:
            with only_new(self._case.reading.files, command.cwd, command.results, command.device):
                ending, seconds = self._run(command)
        except _FloodError:
            problem = f"the workload printed over {MAX_READ_OUTPUT_BYTES:,} bytes"
            observation = Observation(Launch(side, index, warmup, started), problem=problem)
        else:
            launch = Launch(side, index, warmup, started, seconds)
            observation = self._observer.observe(launch, ending, command.results)
        self.observations.append(observation)
        return observation

    def _run(self, command: Command) -> tuple[Ending, float]:
        try:
            program = self._program(command)
        except InputError as error:
            return Ending("unstarted", said=str(error)), 0.0
        argv, cwd = [program, *command.argv[1:]], str(command.cwd)
        spawn = Spawn(
            program, argv, command.variables, cwd, self._deadline, command.cpus, command.watched
        )
        log_start = self.log.size
        ended = self._stream(spawn)
        self.log.end_line()
        if ended.how == "unstarted":
            said = f"{command.argv[0]} could not be started: {os.strerror(ended.code)}"
            return Ending("unstarted", said=said), 0.0
        said = self.log.tail(start=log_start) if ended.code else ""
        return Ending(ended.how, ended.code, said), ended.seconds

    def _stream(self, spawn: Spawn) -> process.Exit:
        if self._observer.output is None:
            return process.run(spawn, self.log.write)
        with self._observer.output.open("wb") as raw:

            def keep(data: bytes) -> None:
                self.log.write(data)
                raw.write(data)
                if raw.tell() > MAX_READ_OUTPUT_BYTES:
                    raise _FloodError

            return process.run(spawn, keep)

    def _program(self, command: Command) -> str:
        name, path = command.argv[0], command.variables["PATH"]
        if not command.cwd.is_dir():
            raise InputError(f"the folder {self._case.cwd} (`cwd`) is missing")
        if command.program or "/" in name:
            return str(command.program or command.cwd / name)
        if program := shutil.which(name, path=path):
            return os.path.abspath(program)
        raise InputError(
            f"the runner {name!r} is not on PATH; add it to the environment or to `wheels`"
        )
