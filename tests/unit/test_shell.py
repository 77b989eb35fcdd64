"""`benchplan shell` through real processes and a real terminal."""

import os
import pty
import select
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from benchplan._base.errors import InputError
from benchplan._devices.leases import lease
from tests.support.plans import alive, lines, wait_until

CONTROL = {"env": {"SIDE": "new"}, "control": {"env": {"SIDE": "old"}}, "compare": "timing"}


def shell(bench, *words):
    return bench.benchplan("shell", "plan.yml", bench.case, *words)


def command(bench, *words):
    return [sys.executable, "-m", "benchplan", "shell", "plan.yml", bench.case, *words]


class Terminal:
    def __init__(self, argv):
        self.descriptor, inner = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), inner)
        # A test run in the background ignores SIGINT, and its children would inherit that.
        as_in_a_terminal = ["env", "--default-signal=INT", "setsid", "--ctty"]
        self.process = subprocess.Popen([*as_in_a_terminal, *argv], **streams)
        os.close(inner)
        self.seen = ""

    def expect(self, text):
        while text not in self.seen:
            assert select.select([self.descriptor], [], [], 60)[0], self.seen
            self.seen += os.read(self.descriptor, 4096).decode(errors="replace")
        self.seen = self.seen.partition(text)[2]

    def answer(self, prompt, keys):
        self.expect(prompt)
        os.write(self.descriptor, keys.encode())


@pytest.fixture
def terminal(bench):
    opened = []

    def start(*words):
        opened.append(Terminal(command(bench, *words)))
        bench.started.append(opened[-1].process)
        return opened[-1]

    yield start
    for one in opened:
        os.close(one.descriptor)


def test_a_command_gets_the_variables_of_a_launch_and_none_of_the_hosts(bench, monkeypatch):
    monkeypatch.setenv("OF_THE_HOST", "1")
    launched = bench.variables(env={"DECLARED": "1"})
    assert shell(bench, "--", "sh", "work.sh").code == 0
    seen = dict(item.split("=", 1) for item in Path("seen").read_text().split("\0") if item)
    assert seen.keys() - {"TERM", "BENCHPLAN_ORIGIN"} == launched.keys() - {"BENCHPLAN_PADDING"}
    assert (seen["DECLARED"], seen["PATH"]) == ("1", launched["PATH"])


@pytest.mark.parametrize(("flags", "side"), [([], "new"), (["--control"], "old")])
def test_either_side_can_be_taken_and_the_exit_code_is_the_commands(bench, flags, side):
    done = shell(
        bench.plan(**CONTROL), *flags, "--", "sh", "-c", "echo $SIDE $1; exit 7", "--", "--"
    )
    assert (done.code, done.out) == (7, f"{side} --\n")


def test_a_tool_can_be_put_round_the_workload_alone(bench):
    bench.plan('echo "$TOOL" > "$1/file"; cat "$1/file"')
    assert shell(bench, "--", "env", "TOOL=a b", "{workload}").out == "a b\n"
    assert shell(bench, "--", "echo", "{origin}/x", "{args}").out.startswith(
        f"{Path.cwd()}/x work.sh"
    )


def test_a_bench_workload_prints_its_table_rather_than_wait_for_the_runner(bench):
    Path("work.py").write_text("from benchplan import bench\nbench.value('answer', 42)")
    bench.plan(runner=sys.executable, args=["-S", "work.py"], format="bench")
    assert "answer" in shell(bench, "--", "{workload}").out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--control"], "has no control"),
        (["--shard", "1"], "has 1 shard"),
        (["--", "no-such-tool"], "install it"),
    ],
)
def test_mistakes_are_named(bench, words, message):
    done = shell(bench.plan(), *words)
    assert (done.code, message in done.err) == (2, True)


def test_the_lease_is_held_and_nothing_outlives_it(bench):
    script = "setsid sleep 600 & echo $! > pid; exec sleep 600"
    process = subprocess.Popen(command(bench.plan(**CONTROL), "--", "sh", "-c", script))
    bench.started.append(process)
    wait_until(lambda: lines("pid"))
    with pytest.raises(InputError, match="held cpu"), lease(["cpu"], 1, 0, print):
        pass
    process.terminate()
    assert process.wait() == 128 + signal.SIGTERM
    assert not alive(lines("pid")[0])
    with lease(["cpu"], 1, 0, print) as held:
        assert held == ["cpu"]


@pytest.mark.slow
def test_pdb_works_in_the_terminal_and_ctrl_c_does_not_end_it(bench, terminal):
    Path("work.py").write_text("secret = 6 * 7\nbreakpoint()\npass")
    bench.plan(runner=sys.executable, args=["work.py"])
    session = terminal()
    session.answer("(treatment) ", "sh -c 'echo a$((1 + 1)); exec sleep 600'\n")
    session.answer("a2", "\x03")
    session.answer("(treatment) ", '"$@"\n')
    session.answer("(Pdb)", "p secret\n")
    session.answer("42", "c\n")
    session.answer("(treatment) ", "exit 5\n")
    assert session.process.wait() == 5


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")
def test_gdb_can_be_interrupted_without_ending_the_shell(bench, terminal):
    bench.plan("echo a$((1 + 1)); while :; do :; done")
    session = terminal("--", "gdb", "-q", "-nx", "--args", "{workload}")
    session.answer("(gdb)", "run\n")
    session.answer("a2", "\x03")
    session.expect("SIGINT")
    session.answer("(gdb)", "quit 3\n")
    session.answer("(y or n)", "y\n")
    assert session.process.wait() == 3
