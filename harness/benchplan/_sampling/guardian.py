"""The process between the runner and a workload. It sees to it that nothing is left running.

It lives in a session of its own, so it outlasts a SIGKILL of the runner's process group, and it
inherits the runner's leases, so a device is free only once the workload is gone.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import select
import signal
import time
from dataclasses import dataclass, field

_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.25
# Time to act on SIGTERM, which lets a workload print where it hung and release its device.
_GRACE_SECONDS = 2.0
_WORKER_PROGRAMS = (b"buildbox-worker", b"bb_runner", b"nativelink")


@dataclass(frozen=True)
class Launch:
    """`deadline` is on the monotonic clock. The workload is ended if a `watched` process dies."""

    program: str
    argv: list[str]
    env: dict[str, str]
    cwd: str
    deadline: float
    cpus: list[int] = field(default_factory=list)
    watched: list[int] = field(default_factory=list)


def guard(launch: Launch, output: int, lifeline: int, status: int) -> None:
    """Writes two lines to `status`: the workload's pid, then `HOW CODE SECONDS`."""
    os.setsid()
    # Orphans, daemons among them, become our children rather than init's.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    started = time.monotonic()
    try:
        pid = _spawn(launch, output)
    except OSError as error:
        os.write(status, f"0\nunstarted {error.errno} 0\n".encode())
        return
    try:
        os.write(status, f"{pid}\n".encode())
        how, code = _wait(pid, launch.deadline, [signals, lifeline], launch.watched)
        seconds = time.monotonic() - started
        if how == "timeout":
            with contextlib.suppress(OSError):
                os.killpg(pid, signal.SIGTERM)
            _wait(pid, time.monotonic() + _GRACE_SECONDS, [signals, lifeline], [])
    finally:
        _end_descendants(pid)
    os.write(status, f"{how} {code} {seconds}\n".encode())


def executor_processes() -> list[int]:
    """Returns our ancestors up to the remote worker, which does not end its actions when killed."""
    ancestors = [os.getppid()]
    with contextlib.suppress(OSError):
        while ancestors[-1] > 1:
            with open(f"/proc/{ancestors[-1]}/cmdline", "rb") as stream:
                words = stream.read().split(b"\0")
            if any(word.endswith(_WORKER_PROGRAMS) for word in words):
                return ancestors
            ancestors.append(_state(ancestors[-1])[1])
    return [pid for pid in ancestors[:1] if pid > 1]


def _spawn(launch: Launch, output: int) -> int:
    os.chdir(launch.cwd)
    if launch.cpus:
        os.sched_setaffinity(0, launch.cpus)
    return os.posix_spawn(
        launch.program,
        launch.argv,
        launch.env,
        file_actions=[
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_DUP2, output, 1),
            (os.POSIX_SPAWN_DUP2, output, 2),
        ],
        setpgroup=0,
        setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these two.
    )


def _wait(pid: int, deadline: float, descriptors: list[int], watched: list[int]) -> tuple[str, int]:
    signals, lifeline = descriptors
    while True:
        child, status = os.waitpid(-1, os.WNOHANG)
        if child == pid:
            return "exited", os.waitstatus_to_exitcode(status)
        if child:
            continue
        remaining = deadline - time.monotonic()
        if remaining <= 0:
            return "timeout", 0
        ready = select.select(descriptors, [], [], min(remaining, _POLL_SECONDS))[0]
        terminated = signals in ready and signal.SIGTERM in os.read(signals, 4096)
        if terminated or lifeline in ready or any(_state(other)[0] in "ZX" for other in watched):
            return "abandoned", 0


def _end_descendants(group: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for name in filter(str.isdigit, os.listdir("/proc")):
                if _state(int(name))[1] == os.getpid():
                    with contextlib.suppress(OSError):
                        os.kill(int(name), signal.SIGKILL)
            time.sleep(0.005)


def _state(pid: int) -> tuple[str, int]:
    """Returns a process's state letter and its parent; `X` once it is gone."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as stream:
            state, parent = stream.read().rpartition(b")")[2].split()[:2]
    except (OSError, ValueError):
        return "X", 0
    return state.decode(), int(parent)
