"""The process between the runner and a workload. It sees to it that nothing is left running.

It lives in a session of its own, so it outlasts a SIGKILL of the runner's process group, and it
inherits the runner's leases, so a device is free only once the workload is gone. If it is killed
itself, the kernel kills the workload's process group, and the runner whatever had left that group.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import marshal
import os
import resource
import select
import signal
import time
from collections.abc import Iterator

import msgspec

_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.25
# Time to act on SIGTERM, which lets a workload print where it hung and release its device.
_GRACE_SECONDS = 2.0
# The kernel counts pages for each CPU, and adds them up only now and then.
_COUNTER_SLACK_BYTES = 2 * 2**20
_WORKER_PROGRAMS = (b"buildbox-worker", b"bb_runner", b"nativelink")
_HARMLESS_SIGNALS = {signal.SIGCHLD, signal.SIGURG, signal.SIGWINCH}
_UNCATCHABLE_SIGNALS = {signal.SIGKILL, signal.SIGSTOP}
# A handler that returned from a true fault would only meet it again.
_FAULT_SIGNALS = {signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV}
_ABANDONING_SIGNALS = (
    signal.valid_signals() - _HARMLESS_SIGNALS - _UNCATCHABLE_SIGNALS - _FAULT_SIGNALS
)


class Spawn(msgspec.Struct, frozen=True):
    """`deadline` is on the monotonic clock. The workload is ended if a `watched` process dies.

    With `from_stub`, it is started by a small process, so that its peak memory is its own.
    """

    program: str
    argv: list[str]
    env: dict[str, str]
    cwd: str
    deadline: float
    cpus: list[int] = msgspec.field(default_factory=list)
    watched: list[int] = msgspec.field(default_factory=list)
    from_stub: bool = False


class Process(msgspec.Struct, frozen=True):
    """What /proc says of a process. `started` is in clock ticks since boot."""

    pid: int
    ended: bool
    parent: int = 0
    group: int = 0
    session: int = 0
    started: int = 0
    stopped: bool = False


class _Signals:
    """Catches signals. `descriptor` becomes readable on each, and when a child ends."""

    def __init__(self) -> None:
        self.abandoned = False
        self.descriptor, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in _ABANDONING_SIGNALS:
            signal.signal(number, self._abandon)

    def _abandon(self, _number: int, _frame: object) -> None:
        self.abandoned = True


def guard(output: int, lifeline: int, status: int) -> None:
    """Runs each `Spawn` that arrives on `lifeline`, until the runner closes that.

    Writes the fields of each one's `Exit` to `status`, once nothing of it is left running.
    """
    os.setsid()
    adopt_orphans(True)
    signals, tripwire, cpus = _Signals(), _tripwire(), os.sched_getaffinity(0)
    with open(lifeline, "rb") as orders:
        while orders.peek():
            spawn = Spawn(*marshal.load(orders))
            # Nothing of one launch may reach the next.
            os.sched_setaffinity(0, cpus)
            os.set_blocking(output, True)
            os.write(status, _launch(spawn, output, lifeline, signals, tripwire).encode())


def _launch(
    spawn: Spawn, output: int, lifeline: int, signals: _Signals, tripwire: tuple[int, int]
) -> str:
    try:
        pid, started = _spawn(spawn, output)
    except OSError as error:
        return f"unstarted {error.errno} 0"
    family = _Family(pid)
    try:
        for end in tripwire:
            with contextlib.suppress(ProcessLookupError):
                fcntl.fcntl(end, fcntl.F_SETOWN, -pid)
        how, code = family.wait(spawn.deadline, signals, lifeline, spawn.watched)
        seconds = time.monotonic() - started
        if how == "timeout":
            with contextlib.suppress(OSError):
                os.killpg(pid, signal.SIGTERM)
            family.wait(time.monotonic() + _GRACE_SECONDS, signals, lifeline, [])
    finally:
        family.end()
    if signals.abandoned:
        how, code = "abandoned", 0
    own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    inherited = 0 if spawn.from_stub else own + _COUNTER_SLACK_BYTES
    return f"{how} {code} {seconds} {family.peak_bytes} {inherited}"


def adopt_orphans(adopt: bool) -> None:
    """Makes orphaned descendants, daemons among them, our children rather than init's."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, int(adopt), 0, 0, 0)


def describe(pid: int) -> Process:
    try:
        with open(f"/proc/{pid}/stat", "rb") as stream:
            fields = stream.read().rpartition(b")")[2].split()
        return Process(
            pid,
            ended=fields[0] in (b"Z", b"X"),
            parent=int(fields[1]),
            group=int(fields[2]),
            session=int(fields[3]),
            started=int(fields[19]),
            stopped=fields[0] == b"T",
        )
    except (OSError, IndexError):
        return Process(pid, ended=True)


def children() -> Iterator[Process]:
    for name in filter(str.isdigit, os.listdir("/proc")):
        process = describe(int(name))
        if process.parent == os.getpid():
            yield process


def descendants(ancestor: int, strangers: set[int] | None = None) -> list[Process]:
    """`strangers` remembers the processes that are older, so that the next call skips them."""
    by_parent: dict[int, list[Process]] = {}
    pids = set(map(int, filter(str.isdigit, os.listdir("/proc"))))
    for pid in sorted(pids.difference(strangers or ())):
        process = describe(pid)
        by_parent.setdefault(process.parent, []).append(process)
    found, pending = [], [ancestor]
    while pending:
        for process in by_parent.pop(pending.pop(), ()):
            found.append(process)
            pending.append(process.pid)
    if strangers is not None:
        strangers &= pids
        start = describe(ancestor).started
        strangers |= {
            item.pid for rest in by_parent.values() for item in rest if item.started < start
        }
    return found


def executor_processes() -> list[int]:
    """Returns our ancestors up to the remote worker, which does not end its actions when killed."""
    ancestors = [os.getppid()]
    with contextlib.suppress(OSError):
        while ancestors[-1] > 1:
            with open(f"/proc/{ancestors[-1]}/cmdline", "rb") as stream:
                words = stream.read().split(b"\0")
            if any(word.endswith(_WORKER_PROGRAMS) for word in words):
                return ancestors
            ancestors.append(describe(ancestors[-1]).parent)
    return [pid for pid in ancestors[:1] if pid > 1]


def _tripwire() -> tuple[int, int]:
    """Returns a pipe whose closing, as when we die, makes the kernel kill its F_SETOWN owner.

    Unlike PR_SET_PDEATHSIG this reaches a whole process group, and needs no fork of Python inside
    the timed span. Either end may close first, and it is the other that fires.
    """
    ends = os.pipe()
    for end in ends:
        fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
    return ends


def _spawn(spawn: Spawn, output: int) -> tuple[int, float]:
    """Returns the workload's pid, and when it was started."""
    os.chdir(spawn.cwd)
    if spawn.cpus:
        os.sched_setaffinity(0, spawn.cpus)
    if spawn.from_stub:
        from benchplan._sampling.stub import start_from_stub

        return start_from_stub(spawn.program, spawn.argv, spawn.env, output)
    started = time.monotonic()
    pid = os.posix_spawn(
        spawn.program,
        spawn.argv,
        spawn.env,
        file_actions=[
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_DUP2, output, 1),
            (os.POSIX_SPAWN_DUP2, output, 2),
        ],
        setpgroup=0,
    )
    return pid, started


class _Family:
    """A workload and all that it starts. `peak_bytes` is that of the largest that has ended."""

    def __init__(self, pid: int) -> None:
        self._pid, self.peak_bytes = pid, 0

    def wait(
        self, deadline: float, signals: _Signals, lifeline: int, watched: list[int]
    ) -> tuple[str, int]:
        while True:
            child, status = self._reap()
            if child == self._pid:
                return "exited", os.waitstatus_to_exitcode(status)
            if child:
                continue
            remaining = deadline - time.monotonic()
            if remaining <= 0:
                return "timeout", 0
            ready = select.select(
                [signals.descriptor, lifeline], [], [], min(remaining, _POLL_SECONDS)
            )[0]
            if signals.descriptor in ready:
                os.read(signals.descriptor, 4096)
            if (
                signals.abandoned
                or lifeline in ready
                or any(describe(other).ended for other in watched)
            ):
                return "abandoned", 0

    def end(self) -> None:
        with contextlib.suppress(OSError):
            os.killpg(self._pid, signal.SIGKILL)
        with contextlib.suppress(ChildProcessError):
            while True:
                if self._reap()[0]:
                    continue
                for child in children():
                    with contextlib.suppress(OSError):
                        os.kill(child.pid, signal.SIGKILL)
                time.sleep(0.005)

    def _reap(self) -> tuple[int, int]:
        child, status, usage = os.wait4(-1, os.WNOHANG)
        if child:
            self.peak_bytes = max(self.peak_bytes, usage.ru_maxrss * 1024)
        return child, status
