"""Runs a shell, or one command, where a side's workload would run, holding the case's lease."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.scratch import scratch_folder
from benchplan._model.observation import SideName
from benchplan._runner.job import Request, build_job
from benchplan._runner.preparation import passed_variables, prepared
from benchplan._sampling.command import Command
from benchplan._sampling.guardian import adopt_orphans, children
from benchplan._sampling.log import Log, Redactor, Transcript
from benchplan.bench._channel import VARIABLE as BENCH_PIPES

_ORIGIN = "BENCHPLAN_ORIGIN"
# A terminal sends the first two to the command as well, and a debugger makes use of them.
_LEFT_TO_THE_COMMAND = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (signal.SIGTERM, signal.SIGHUP)
_SIGNALLED = 128


def open_shell(request: Request, side: SideName, shard: int, words: list[str], origin: Path) -> int:
    """Returns the exit code of `words`, or of an interactive bash if there are none."""
    log = Log(Redactor(passed_variables(request.experiment).values()), sys.stderr.buffer)
    with (
        scratch_folder() as scratch,
        prepared(build_job(request, scratch), shard, scratch / "out", log) as stage,
    ):
        command = stage.commands[side]
        if not command.cwd.is_dir():
            raise InputError(f"the folder {request.experiment.sides[side].cwd} (`cwd`) is missing")
        for folder in (command.results, command.private):
            folder.mkdir(parents=True, exist_ok=True)
        variables = _variables(command, origin)
        if words:
            return _run(_filled(words, command, origin), command, variables, log.redactor)
        workload = _workload(command, log)
        log.say(f'the {side} of {request.experiment.case.id.name}; "$@" is {shlex.join(workload)}')
        log.say(f"temporary folders go when you exit; keep files in ${_ORIGIN}, {origin}")
        bash = [_find("bash", command), "--norc", "-s", "--", *workload]
        return _run(bash, command, {**variables, "PS1": f"({side}) \\W\\$ "}, log.redactor)


def _variables(command: Command, origin: Path) -> dict[str, str]:
    """Nobody is there to answer `benchplan.bench`, so it is left to print its table."""
    variables = {name: value for name, value in command.variables.items() if name != BENCH_PIPES}
    terminal = {"TERM": os.environ["TERM"]} if "TERM" in os.environ and os.isatty(0) else {}
    return {**terminal, **variables, _ORIGIN: str(origin)}


def _workload(command: Command, log: Log) -> list[str]:
    """A runner that is missing is one of the things that a shell is opened for."""
    try:
        return command.located_argv()
    except InputError as error:
        log.say(str(error))
        return command.argv


def _filled(words: list[str], command: Command, origin: Path) -> list[str]:
    filled = []
    for word in words:
        if word == "{workload}":
            filled += command.located_argv()
        elif word == "{args}":
            filled += command.argv[1:]
        else:
            filled.append(word.replace("{origin}", str(origin)))
    if not filled:
        raise InputError("the workload has no arguments, so {args} is no command")
    return [_find(filled[0], command), *filled[1:]]


def _find(program: str, command: Command) -> str:
    """A debugger or profiler is the host's, unless the case's environment has one."""
    if "/" in program:
        return program
    if found := shutil.which(program, path=f"{command.variables['PATH']}:{os.getenv('PATH', '')}"):
        return os.path.abspath(found)
    raise InputError(f"{program!r} is on neither the case's PATH nor yours; install it")


def _run(
    argv: Sequence[str], command: Command, variables: dict[str, str], redactor: Redactor
) -> int:
    """It keeps our terminal, and our descriptors, which hold the lease if we are killed."""
    with (
        _redacting(1, redactor) as stdout,
        _redacting(2, redactor) as stderr,
        _leaving_nothing_running(),
        _pinned(command.cpus),
    ):
        process = subprocess.Popen(
            argv, cwd=command.cwd, env=variables, stdout=stdout, stderr=stderr, close_fds=False
        )
        handlers = {
            number: signal.signal(number, signal.SIG_IGN) for number in _LEFT_TO_THE_COMMAND
        }
        for number in _PASSED_ON:
            handlers[number] = signal.signal(number, lambda got, _: process.send_signal(got))
        try:
            code = process.wait()
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
    return code if code >= 0 else _SIGNALLED - code


@contextlib.contextmanager
def _redacting(descriptor: int, redactor: Redactor) -> Iterator[int | None]:
    """Yields a pipe that leads to our `descriptor`; None for a terminal, which a debugger needs."""
    if os.isatty(descriptor) or not redactor.secrets:
        yield None
        return
    source, inlet = os.pipe()

    def copy() -> None:
        with contextlib.suppress(BrokenPipeError), open(source, "rb", buffering=0) as pipe:
            transcript = Transcript(redactor, write)
            while data := pipe.read(2**16):
                transcript.write(data)
            transcript.flush()

    def write(data: bytes) -> None:
        with open(descriptor, "wb", closefd=False) as stream:
            stream.write(data)

    thread = threading.Thread(target=copy)
    thread.start()
    try:
        yield inlet
    finally:
        os.close(inlet)
        thread.join()


@contextlib.contextmanager
def _pinned(cpus: list[int]) -> Iterator[None]:
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus or allowed)
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


@contextlib.contextmanager
def _leaving_nothing_running() -> Iterator[None]:
    """A job in the background would go on using the device after its lease."""
    ours = {child.pid for child in children()}
    adopt_orphans(True)
    try:
        yield
    finally:
        while orphans := {child.pid for child in children()} - ours:
            for pid in orphans:
                with contextlib.suppress(PermissionError):
                    os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)  # Its own children are now ours.
        adopt_orphans(False)
