"""Suites of the real pytest-benchmark and Triton. They own their clock, which load cannot move."""

from pathlib import Path

import pytest

from tests.support.plans import as_against_a_commit, lines
from tests.support.suites import installed

pytestmark = pytest.mark.slow

CLOCK = """
import os, time
NEW = os.environ["AIBENCH_TREATMENT_GROUP"] == "1"
now = 0.0
def clock():
    return now
def work(seconds=0.02):
    global now
    now += seconds
def note(text):
    with open("notes", "a") as stream:
        print(text, file=stream)
"""
CONFTEST = """
import pytest, benchplan.bench._clocks
from clock import clock
benchplan.bench._clocks.perf_counter = clock
"""
SUITE = """
import pytest
from clock import *
own_timer = pytest.mark.benchmark(timer=clock, disable_gc=True, max_time=0.1)

def test_no_benchmark():
    note("unit")

@pytest.mark.parametrize("n", [1, 2])
def test_arguments(benchmark, n):
    note(f"arguments {n}")
    benchmark.extra_info["n"] = n
    slow = lambda x, function: work(0.03 if NEW and x == 2 and SLOW else 0.02) or x + function
    assert benchmark(slow, n, function=1) == n + 1
    assert benchmark.stats["median"] > 0

class TestGroup:
    @own_timer
    def test_decorator(self, benchmark):
        @benchmark
        def result():
            return work() or 7
        assert result == 7

@pytest.fixture
def calls():
    return []

@own_timer
def test_pedantic(benchmark, calls):
    setup = lambda: (work(1) or calls.append("setup") or (calls,), {})
    target = lambda calls: work(0.002) or calls.append("call")
    benchmark.pedantic(target, setup=setup, teardown=lambda calls: calls.append("end"), rounds=2)
    assert calls == ["setup", "call", "end"] * 2
    note("pedantic")
"""
AWAITS_THE_OTHER_SIDE = """
import time
from clock import note
note("starts")
for _ in range(100):
    time.sleep(0.2)
    if open("notes").read().count("python") != 3:
        break
note("ends")
"""
TIMES = {
    ("test_arguments[1]", "test_it.py"): 0.02,
    ("test_arguments[2]", "test_it.py"): 0.02,
    ("test_decorator", "test_it.py::TestGroup"): 0.02,
    ("test_pedantic", "test_it.py"): 0.002,
}
TRITON = """
import sys, triton, triton.testing
from clock import *

class Event:
    def __init__(self, enable_timing): pass
    def record(self): self.at = clock()
    def elapsed_time(self, end): return 1000 * (end.at - self.at)

class Device:
    Event = Event
    def get_device_interface(self): return self
    def get_empty_cache_for_benchmark(self): return None
    def clear_cache(self, cache): work(0.001)
    def synchronize(self): pass

triton.runtime.driver.set_active(Device())

@triton.testing.perf_report(triton.testing.Benchmark(
    x_names=["size"], x_vals=[1, 2], line_arg="provider", line_vals=["a", "b"],
    line_names=["Ours", "Theirs"], ylabel="GB/s", plot_name="add", args={}))
def report(size, provider):
    slow = NEW and (size, provider) == (2, "a")
    def kernel():
        note(f"{int(NEW)} {size} {provider}")
        work(0.003 if slow else 0.002)
    times = triton.testing.do_bench(kernel, quantiles=[0.5, 0.2, 0.8])
    return [size / ms for ms in times]

if sys.argv[1:]:
    report.run(save_path=sys.argv[1])
else:
    assert abs(triton.testing.do_bench(work) - 20) < 0.001
"""


@pytest.fixture
def suite(bench):
    program = str(installed("pytest_benchmark") / "bin/pytest")
    Path("clock.py").write_text(CLOCK)
    Path("conftest.py").write_text(CONFTEST)

    def run(text, **options):
        Path("test_it.py").write_text(text)
        args = ["-x", "--benchmark-json={results}/out.json"]
        own = {"runner": program, "args": args, "format": "pytest_benchmark", "control": {}}
        own |= {"compare": "timing", "false_alarm_rate": 0.2, **options}
        return bench.plan(**{key: value for key, value in own.items() if value is not None}).run()

    return run


def verdicts(done):
    rows = done.report["comparisons"]
    return {(row["name"], *row["params"].values()): row["verdict"] for row in rows}


def test_every_form_of_the_fixture_takes_turns_under_the_tools_names(suite):
    done = suite(SUITE + "SLOW = False")
    assert (done.status, len(done.report["launches"])) == ("PASS", 4)
    times = {(s["name"], s["params"].get("module")): s["summary"] for s in done.report["series"]}
    assert {key: times[key]["p50"] for key in TIMES} == pytest.approx(TIMES)
    assert verdicts(done) == dict.fromkeys(TIMES, "same")
    assert lines("notes").count("unit") == 2
    assert lines("notes").count("pedantic") > 4


def test_later_pairs_run_only_the_undecided_tests(suite):
    done = suite(SUITE + "SLOW = True")
    slower = {("test_arguments[2]", "test_it.py"): "slower"}
    assert (done.status, verdicts(done)) == ("FAIL", dict.fromkeys(TIMES, "same") | slower)
    assert lines("notes").count("arguments 1") == 4
    assert lines("notes").count("arguments 2") == len(done.report["launches"]) > 4


def test_the_sides_load_pytest_at_once_and_run_their_own_code_one_at_a_time(suite):
    Path("sitecustomize.py").write_text("from clock import note\nnote('python')")
    Path("plugin.py").write_text(AWAITS_THE_OTHER_SIDE)
    variables = {"PYTEST_ADDOPTS": "-p plugin", "PYTHONPATH": "."}
    text = "from clock import *\ndef test_it(benchmark):\n    benchmark(work)"
    assert suite(text, env=variables).status == "PASS"
    notes = lines("notes")
    assert [note for note in notes if note != "python"] == ["starts", "ends"] * 4
    assert notes[:6] == ["python", "starts", "ends"] * 2
    assert notes[-3:] == ["ends", "starts", "ends"]


@pytest.mark.parametrize("options", [{}, {"control": None, "compare": "no"}])
def test_a_failed_test_is_a_check_that_names_it(suite, options):
    text = """
import pytest
from clock import *
@pytest.mark.benchmark(timer=clock)
def test_wrong(benchmark):
    assert benchmark.pedantic(lambda: work() or NEW) is False, "wrong answer"
"""
    done = suite(text, **options)
    assert done.status == "FAIL"
    assert "test_it.py::test_wrong failed: AssertionError: wrong answer" in done.out


def test_a_change_that_mends_a_failed_test_passes(suite, monkeypatch):
    as_against_a_commit(monkeypatch, identical=False)
    text = """
from clock import *
def test_mended(benchmark):
    benchmark(work)
    assert "/new/" in os.environ["BENCHPLAN_RESULTS"] + "/"
"""
    done = suite(text, control=None)
    assert done.status == "PASS", done.out


def test_a_suite_that_cannot_be_imported_says_why(suite):
    assert (
        "ModuleNotFoundError: No module named 'absent'" in suite("import absent").report["reason"]
    )


def test_a_test_may_need_an_earlier_one(suite):
    text = """
from clock import *
rows = []
def test_load():
    rows.append(1)
def test_query(benchmark):
    benchmark(work)
    assert rows
"""
    done = suite(text)
    assert (done.status, verdicts(done)) == ("PASS", {("test_query", "test_it.py"): "same"})


def test_a_teardown_may_need_a_later_test(suite):
    text = """
import pytest
from clock import *
@pytest.fixture(scope="module")
def rows():
    yield (saved := [])
    assert saved
def test_query(benchmark, rows):
    benchmark(work)
def test_save(rows):
    rows.append(1)
"""
    assert suite(text).status == "PASS"


@pytest.mark.parametrize(
    ("earlier", "slow"),
    [("():", "0.0215"), ("(benchmark):\n    benchmark(work)", "0.02 if next(calls) % 5 else 0.1")],
    ids=["a little", "now and then"],
)
def test_a_slowdown_that_an_earlier_test_brings_about_is_not_lost_with_it(suite, earlier, slow):
    text = f"""
from clock import *
rows, calls = [], iter(range(10**9))
def test_load{earlier}
    rows.append(1)
def test_query(benchmark):
    benchmark(lambda: work(({slow}) if NEW and rows else 0.02))
"""
    done = suite(text, false_alarm_rate=0.2)
    assert (done.status, verdicts(done)["test_query", "test_it.py"]) == ("FAIL", "slower")


def test_a_slowdown_that_goes_by_itself_brings_no_test_back(suite):
    text = """
from clock import *
def test_first(benchmark):
    note("first")
    benchmark(work)
def test_unlucky(benchmark):
    is_unlucky = NEW and open("notes").read().count("first") <= 2
    benchmark(lambda: work(0.03 if is_unlucky else 0.02))
"""
    assert (suite(text).status, lines("notes")) == ("PASS", ["first"] * 4)


def test_each_file_is_compiled_once_and_no_bytecode_is_left_beside_it(suite):
    hook = "lambda event, args: event == 'compile' and note(os.path.basename(str(args[1])))"
    spy = f"import os, sys\nfrom clock import note\nsys.addaudithook({hook})"
    Path("conftest.py").write_text(CONFTEST + spy)
    for side in "01":
        Path(side).mkdir()
        Path(side, "library.py").write_text(f"SIDE = '{side}'")
    text = """
from clock import *
import sys
sys.path.append(str(int(NEW)))
import library
def test_it(benchmark):
    benchmark(work)
    assert library.SIDE == str(int(NEW))
"""
    assert suite(text).status == "PASS"
    assert (lines("notes").count("test_it.py"), lines("notes").count("library.py")) == (1, 2)
    assert not list(Path().rglob("*.pyc"))


def test_a_pedantic_call_that_fills_a_cache_is_not_timed_warm(suite):
    text = """
import functools, pytest
from clock import *
load = functools.cache(lambda: work(0.004 if NEW else 0.002))
@pytest.mark.benchmark(timer=clock)
def test_cold(benchmark):
    benchmark.pedantic(lambda: work(1e-5) or load())
"""
    assert verdicts(suite(text)) == {("test_cold", "test_it.py"): "slower"}


@pytest.fixture
def script(bench, tmp_path):
    Path("clock.py").write_text(CLOCK)
    Path("add.py").write_text(TRITON)
    own = {"runner": str(installed("triton") / "bin/python"), "format": "triton", "control": {}}
    own["env"] = {"MPLCONFIGDIR": str(tmp_path)}
    return lambda *args, **options: bench.plan(
        args=["add.py", *args], compare="timing", **own, **options
    ).run()


def test_a_perf_report_takes_turns_with_its_names_and_axes(script):
    done = script("{results}", max_pairs=2)
    rows = {(row["name"], row["params"]["size"]): row for row in done.report["comparisons"]}
    assert rows.pop(("Ours", "2"))["slowdown"] == pytest.approx(1.5, rel=1e-3)
    assert [row["verdict"] for row in rows.values()] == ["same"] * 3
    assert (rows["Theirs", "2"]["current"], rows["Theirs", "2"]["unit"]) == (1, "GB/s")
    sides = "".join(line[0] for line in lines("notes") if line.endswith("1 a"))
    assert sides.count("01") > 5


def test_do_bench_alone_gives_a_series(script):
    done = script()
    assert (done.status, verdicts(done)) == ("PASS", {("do_bench", "<module>"): "same"})
