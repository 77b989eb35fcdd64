"""`benchplan.bench` by hand, on a clock that the tests move, and with stand-ins for devices."""

import ast
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchplan import bench
from benchplan.bench import _clocks


class Machine:
    """A host's clock, and a device that works through its queue only when it is waited for."""

    def __init__(self):
        self.now = self.queued = 0.0
        self.calls = []

    def work(self, seconds):
        self.now += seconds

    def enqueue(self, seconds, name="kernel"):
        self.queued += seconds
        self.calls.append(name)

    def synchronize(self):
        self.now, self.queued = self.now + self.queued, 0.0

    def read_clock(self):
        self.now += 1e-7
        return self.now


@pytest.fixture
def machine(monkeypatch):
    machine = Machine()
    monkeypatch.setattr(_clocks, "perf_counter", machine.read_clock)
    return machine


def test_by_hand_it_prints_a_row(machine, capsys):
    seconds = bench.time("op", lambda: machine.work(0.002), params={"n": 4}, flops=1e7)
    bench.value("allocations", 3, unit="count")
    assert seconds == pytest.approx(0.002, rel=1e-3)
    timed, counted = (line.split() for line in capsys.readouterr().out.splitlines()[-2:])
    assert timed == ["2", "ms", "0.0%", "2", "ms", "op", "[n=4]", "5", "GFLOP/s"]
    assert counted == ["3", "count", "allocations"]


def test_it_warms_up_until_the_time_is_stable(machine, capsys):
    costs = iter([3.0, *(0.001 * 1.03**left for left in range(80, 0, -1))])
    seconds = bench.time("op", lambda: machine.work(next(costs, 0.001)))
    assert seconds == pytest.approx(0.001, rel=1e-3)
    assert " 3 s " in capsys.readouterr().out


def test_batches_hide_the_cost_of_the_clock(machine):
    assert bench.time("op", lambda: machine.work(2e-7)) == pytest.approx(2e-7, rel=1e-3)


def test_a_callback_waits_for_the_device(machine):
    seconds = bench.time("op", lambda: machine.enqueue(0.004), sync=machine.synchronize)
    assert seconds == pytest.approx(0.004, rel=1e-3)


def test_jax_results_are_waited_for(machine, monkeypatch):
    jax = SimpleNamespace(
        tree_util=SimpleNamespace(tree_leaves=list),
        block_until_ready=lambda _: machine.synchronize(),
    )
    monkeypatch.setitem(sys.modules, "jax", jax)
    array = SimpleNamespace(block_until_ready=None)
    seconds = bench.time("op", lambda: (machine.enqueue(0.004), array))
    assert seconds == pytest.approx(0.004, rel=1e-3)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: bench.time("op", 3), "needs a function"),
        (lambda: bench.time(print, print), "the name of a series"),
        (lambda: bench.time("op", print, flops=0), "above 0"),
        (lambda: bench.value("x", float("nan")), "finite"),
        (lambda: bench.value("x", 1, better="more"), "'lower' or 'higher'"),
    ],
)
def test_a_wrong_call_says_what_is_wanted(call, error):
    with pytest.raises((TypeError, ValueError), match=error):
        call()


def test_it_needs_only_the_standard_library_of_python_38():
    folder = Path(bench.__file__).parent
    for path in folder.glob("*.py"):
        ast.parse(path.read_text(), feature_version=(3, 8))
    script = "import sys, benchplan.bench; print(*{name.split('.')[0] for name in sys.modules})"
    imported = subprocess.check_output([sys.executable, "-S", "-c", script], cwd=folder.parents[1])
    assert set(imported.decode().split()) - sys.stdlib_module_names == {"__main__", "benchplan"}
