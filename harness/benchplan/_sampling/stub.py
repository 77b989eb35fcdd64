"""Starts a workload from a process that holds almost no memory.

Linux hands a process's peak resident memory on through exec, so a workload that the runner started
would seem at least as large as the runner. Only a fork starts the count afresh, from the
size of the parent.
"""

from __future__ import annotations

import contextlib
import errno
import marshal
import os
import signal
import socket
import sys
import time

_WIRE = 3
# It forks and leaves, which makes the workload the guardian's child. The child says its pid, waits
# for the word to start, and then says nothing more unless exec fails.
_STUB = f"""
import _signal, marshal, posix
with open({_WIRE}, "rb", closefd=False) as stream:
    program, argv, env = marshal.loads(stream.read(int(stream.readline())))
if posix.fork():
    posix._exit(0)
posix.setpgid(0, 0)
for number in (_signal.SIGPIPE, _signal.SIGXFSZ, _signal.SIGCHLD):
    _signal.signal(number, _signal.SIG_DFL)
posix.set_inheritable({_WIRE}, False)
posix.write({_WIRE}, b"%d" % posix.getpid())
if posix.read({_WIRE}, 1):
    try:
        posix.execve(program, argv, env)
    except OSError as error:
        posix.write({_WIRE}, b"%d" % error.errno)
posix._exit(127)
"""


def start_from_stub(
    program: str, argv: list[str], env: dict[str, str], output: int
) -> tuple[int, float]:
    """Returns the pid and the time of the start, or raises OSError. The caller adopts orphans."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        # A child that is ignored is left out of our account of what children used.
        handler = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        try:
            stub = _spawn_stub(output, theirs.fileno())
            theirs.close()
            request = marshal.dumps(_encoded(program, argv, env))
            ours.sendall(b"%d\n%b" % (len(request), request))
            with contextlib.suppress(ChildProcessError):
                os.waitpid(stub, 0)
        finally:
            signal.signal(signal.SIGCHLD, handler)
        if not (pid := ours.recv(32)):
            raise OSError(errno.ECHILD, "the stub ended early")
        started = time.monotonic()
        ours.sendall(b"!")
        if failure := ours.recv(32):
            os.waitpid(int(pid), 0)
            raise OSError(int(failure), os.strerror(int(failure)))
    return int(pid), started


def _spawn_stub(output: int, wire: int) -> int:
    return os.posix_spawn(
        sys.executable,
        [sys.executable, "-I", "-S", "-c", _STUB],
        os.environ,
        file_actions=[
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_DUP2, output, 1),
            (os.POSIX_SPAWN_DUP2, output, 2),
            (os.POSIX_SPAWN_DUP2, wire, _WIRE),
        ],
    )


def _encoded(
    program: str, argv: list[str], env: dict[str, str]
) -> tuple[bytes, list[bytes], dict[bytes, bytes]]:
    """The stub's Python may assume another encoding than ours."""
    variables = {os.fsencode(name): os.fsencode(value) for name, value in env.items()}
    return os.fsencode(program), list(map(os.fsencode, argv)), variables
