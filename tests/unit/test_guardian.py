"""Signals to the guardian, alone or together with the runner."""

import contextlib
import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from benchplan._base.errors import InputError
from benchplan._devices.leases import lease
from benchplan._sampling import process
from benchplan._sampling.guardian import Spawn
from tests.support.plans import alive, duration, lines, wait_until

CHILD = "sleep 120 & echo $! >> pids\n"
DAEMON = """
(setsid sh -c 'echo $$ > daemon; exec sleep 120' &)
until [ -s daemon ]; do sleep 0.01; done
cat daemon >> pids
"""
# It keeps nothing that it could drop: no session, descriptor or variable.
DETACHED_DAEMON = f"""
'{sys.executable}' -S -c "
from subprocess import DEVNULL, Popen
quiet = dict(stdout=DEVNULL, stderr=DEVNULL)
print(Popen(['/bin/sleep', '120'], env={{}}, start_new_session=True, **quiet).pid)
" >> pids
"""
# It loses the mark, so only the descriptor stands for it.
UNMARKED_DAEMON = f"prlimit --pid $$ --locks=1000:\n{DAEMON}"
WAIT = "echo $$ >> pids; echo $PPID > guardian; wait; exec sleep 120"


@pytest.fixture(autouse=True)
def no_process_outlives_the_test(bench):
    yield
    end_survivors()


def survivors():
    return list(filter(alive, lines("pids")))


def end_survivors():
    for pid in survivors():
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)


def launch(script, seconds=30, program="/bin/sh", idle=None, **how):
    variables = {"PATH": os.environ["PATH"]}
    deadline = time.monotonic() + seconds
    spawn = Spawn(program, ["sh", "-c", script], variables, ".", deadline, **how)
    guarded = process.Guarded(spawn, print, idle)
    while not guarded.ended:
        process.attend([guarded])
    return guarded.close()


def is_free(key="cpu"):
    try:
        with lease([key], 1, 0, pytest.fail):
            return True
    except InputError:
        return False


def kill_runner_and_guardian(bench, script):
    runner = bench.plan(script + WAIT, compare="timing").golden().start()
    wait_until(lambda: lines("guardian"))
    guardian = int(lines("guardian")[0])
    wait_until(lambda: "\nState:\tS" in Path(f"/proc/{guardian}/status").read_text())
    # Stopped first, so that neither can act on the other's death.
    for number in (signal.SIGSTOP, signal.SIGKILL):
        os.kill(runner.pid, number)
        os.kill(guardian, number)
    runner.wait()
    wait_until(lambda: not alive(guardian))


@pytest.mark.parametrize(
    "name", ["TERM", "INT", "HUP", "QUIT", "USR1", "ALRM", "PIPE", "RTMIN", "TSTP", "STOP", "KILL"]
)
def test_any_signal_to_the_guardian_abandons_the_launch_and_leaves_nothing(name):
    ended = launch(f"{CHILD}{DAEMON}echo $$ >> pids; kill -{name} $PPID; wait")
    assert (ended.how, len(lines("pids")), survivors()) == ("abandoned", 3, [])


def test_a_signal_counts_even_if_the_workload_then_exits_well():
    script = "kill -STOP $PPID; kill -TERM $PPID; (sleep 0.05; kill -CONT $PPID) & exit 0"
    assert launch(script).how == "abandoned"


@pytest.mark.slow
def test_a_signal_counts_during_the_grace_after_a_timeout():
    assert launch("trap 'kill -TERM $PPID' TERM; sleep 120 & wait", 1).how == "abandoned"


def test_a_resized_terminal_abandons_nothing():
    assert launch("kill -WINCH $PPID; exit 3")[:2] == ("exited", 3)


@pytest.mark.parametrize("own_session", [False, True])
def test_the_runners_other_children_outlive_a_killed_guardian(own_session):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=own_session) as other:
        time.sleep(0.02)  # The kernel gives start times in hundredths of a second.
        assert launch("kill -KILL $PPID; sleep 120").how == "abandoned"
        assert alive(other.pid)


def test_a_guardian_that_is_kept_passes_nothing_of_one_launch_to_the_next():
    def python(code, **how):
        note = "print(os.getppid(), os.get_blocking(1), os.sched_getaffinity(0), file=seen)"
        code = f"import os; seen = open('seen', 'a'); {note}; {code}"
        return launch(f'exec {sys.executable} -Sc "{code}"', idle=idle, from_stub=True, **how)

    idle, cpus = [], os.sched_getaffinity(0)
    large = python("os.set_blocking(1, False); b'.' * 10**8", cpus=[min(cpus)])
    small = python("")
    (guardian,) = idle
    assert small.peak_bytes < 10**8 < large.peak_bytes
    assert lines("seen") == [f"{guardian.pid} True {own}" for own in ({min(cpus)}, cpus)]
    os.kill(guardian.pid, signal.SIGKILL)
    assert (python("").how, idle) == ("abandoned", [])


def test_what_cannot_start_gives_its_errno():
    assert launch("", program="./absent")[:2] == ("unstarted", errno.ENOENT)


@pytest.mark.slow
def test_the_workload_and_its_children_die_with_runner_and_guardian(bench):
    kill_runner_and_guardian(bench, f"trap '' TERM HUP IO\n{CHILD}")
    assert len(lines("pids")) == 2
    wait_until(lambda: not survivors())
    wait_until(is_free)


@pytest.mark.slow
@pytest.mark.parametrize(
    "daemon", [DETACHED_DAEMON, UNMARKED_DAEMON], ids=["no descriptor", "no mark"]
)
def test_a_daemon_that_outlives_runner_and_guardian_keeps_the_lease(bench, daemon):
    kill_runner_and_guardian(bench, daemon)
    wait_until(lambda: survivors() == lines("pids")[:1])
    assert not is_free() and is_free("another")
    end_survivors()
    wait_until(is_free)


def test_a_normal_run_frees_its_lease_at_once_and_leaves_only_the_lock(bench, monkeypatch):
    monkeypatch.setenv("BENCHPLAN_LEASES", "leases")
    assert bench.plan(DAEMON + duration(1), compare="timing").golden().run().status == "PASS"
    assert os.listdir("leases") == ["cpu"]
    assert is_free()
