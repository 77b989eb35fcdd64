"""`format: bench` through real launches. Workloads own their clock, so no test rests on speed."""

import os
import re
import signal
import sys
import threading
from pathlib import Path

import pytest

from benchplan._model.statistics import turns_ratio
from benchplan._sampling.bench import timing
from tests.support.plans import alive, kinds, lines, wait_until

pytestmark = pytest.mark.slow

# `work(seconds)` moves the clock that bench reads, and takes no time itself.
PRELUDE = """
import os, sys, time
now = 0.0
time.perf_counter = lambda: now
from benchplan import bench
NEW = os.environ["AIBENCH_TREATMENT_GROUP"] == "1"
def work(seconds=0.02):
    global now
    now += seconds
def note(name, text):
    with open(name, "a") as stream:
        print(text, file=stream)
note("pids", os.getpid())
"""


@pytest.fixture
def plan(bench):
    def write(script, **options):
        Path("work.py").write_text(PRELUDE + script)
        own = {"format": "bench", "compare": "timing", "control": {}, "false_alarm_rate": 0.05}
        return bench.plan(runner=sys.executable, args=["-S", "work.py"], **{**own, **options})

    yield write
    assert not [pid for pid in lines("pids") if alive(pid)]


def verdicts(report):
    return {
        " ".join([row["name"], *row["params"].values()]): row["verdict"]
        for row in report["comparisons"]
    }


def test_an_unchanged_build_passes_after_two_pairs(plan):
    script = "print('chatter'); bench.time('op', work, params={'n': 8}, flops=4e7, bytes=2e6)"
    bench = plan(script)
    done = bench.run()
    assert (done.status, len(done.report["launches"])) == ("PASS", 4)
    assert verdicts(done.report) == {"op 8": "same"}
    typical = {series["name"]: series["summary"]["p50"] for series in done.report["series"]}
    assert typical == pytest.approx(
        {"op": 0.02, "op first call": 0.02, "op GFLOP/s": 2, "op GB/s": 0.1}
    )
    assert "pair 2 of at most 400: 1.00x" in done.out
    assert "chatter" not in done.out
    for side in ("control", "treatment"):
        assert re.search(rf"--- {side}, launch \d ---\nchatter", bench.log())


def test_later_pairs_time_only_the_undecided_and_finish_the_slower(plan):
    script = """
calls = []
bench.time('kept', lambda: calls.append(work()))
note('calls', len(calls))
for n in (1, 2):
    bench.time('op', lambda: work(0.022 if NEW else 0.02), params={'n': n})
"""
    report = plan(script).run().report
    assert verdicts(report) == {"op 1": "slower", "op 2": "slower", "kept": "same"}
    assert report["comparisons"][0]["slowdown"] == pytest.approx(1.1)
    calls = list(map(int, lines("calls")))
    assert min(calls[:4]) > 20 and set(calls[4:]) == {3}


def test_while_one_side_is_timed_the_other_is_stopped_with_its_children(plan):
    script = """
import subprocess
child = subprocess.Popen(['sleep', '60'], start_new_session=True)
note('pids', child.pid)
def states():
    others = set(map(int, open('pids'))) - {os.getpid(), child.pid}
    return {open(f'/proc/{pid}/stat').read().split()[2] for pid in others}
def kernel():
    # A signal is delivered a moment after it is sent.
    deadline = time.monotonic() + 5
    while states() != {'T'} and time.monotonic() < deadline:
        time.sleep(0.001)
    note('states', states())
    work(0.2)
bench.time('op', kernel)
"""
    plan(script, max_pairs=1).run()
    assert set(lines("states")) == {"{'T'}"}


def test_no_set_up_runs_while_the_other_side_is_timed(plan):
    script = """
for name in 'ab':
    bench.time(name, lambda: (note('events', 'call'), work(0.2)))
    note('events', 'begin'); time.sleep(0.05); note('events', 'end')
"""
    plan(script, max_pairs=1).run()
    events = "".join(line[0] for line in lines("events"))
    assert re.fullmatch("(c+bebe){2}", events)


def test_the_sides_may_ask_for_other_series_in_another_order(plan):
    script = "for name in ('abcx' if NEW else 'cbay'): bench.time(name, work)"
    report = plan(script, tolerance=0.2).run().report
    assert verdicts(report) == {**dict.fromkeys("abc", "same"), "x": "added", "y": "missing"}
    (lost,) = report["failures"]
    assert (report["status"], bool(re.search(r"\by\b", lost)), "waive" in lost) == (
        "FAIL",
        True,
        True,
    )


@pytest.mark.parametrize("side", ["treatment", "control"])
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("os._exit(3)", "code 3"),
        ("os._exit(0)", "ended while this was being timed"),
        ("time.sleep(600)", "timed out"),
        ("os.fork()", "two of its processes"),
        ("bench.time('inner', work)", "from inside op"),
        ("raise MemoryError", "set `turns: no`"),
        ("os.kill(os.getpid(), 9)", "set `turns: no`"),
    ],
)
def test_a_side_that_breaks_is_named(plan, side, fault, said):
    script = f"""
calls = 0
def kernel():
    global calls
    calls += 1
    work()
    if calls == 9 and NEW == {side == "treatment"}:
        {fault}
bench.time('op', kernel)
if {"fork" in fault} and NEW == {side == "treatment"}:
    os.wait()
"""
    done = plan(script, timeout=0.04 if "sleep" in fault else 2).run()
    assert done.status == "ERROR"
    assert said in done.report["errors"][0]
    assert {"control" in error for error in done.report["errors"]} == {side == "control"}


def test_a_failure_that_the_script_swallows_is_still_an_error(plan):
    script = "try: bench.time('op', lambda: 1 / 0)\nexcept Exception: bench.time('other', work)"
    assert "ZeroDivisionError" in plan(script).run().report["reason"]


def test_a_flood_of_output_stalls_neither_side(plan):
    script = "bench.time('op', lambda: (print('x' * 200_000), work()))"
    bench = plan(script)
    assert bench.run().status == "PASS"
    assert "bytes of output left out" in bench.log()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_runner_leaves_no_stopped_process(plan, number):
    script = "bench.time('op', lambda: (note('timing', 1), time.sleep(600)))"
    runner = plan(script).start()
    wait_until(lambda: lines("timing"))
    runner.send_signal(number)
    runner.wait()
    wait_until(lambda: not any(map(alive, lines("pids"))))
    assert len(lines("pids")) == 2


def test_without_turns_one_side_lives_at_a_time(plan):
    script = """
note('alive', sum(os.path.exists(f'/proc/{pid}') for pid in open('pids').read().split()))
bench.time('op', lambda: work(0.4 if NEW else 0.2))
"""
    assert plan(script, turns=False).run().status == "FAIL"
    assert set(lines("alive")) == {"1"}


@pytest.mark.parametrize("fresh", [True, False])
def test_caches_may_be_fresh_for_each_launch(plan, fresh):
    script = """
tuned = os.environ.get('TRITON_CACHE_DIR', os.environ['HOME']) + '/tuned'
note('found', os.path.exists(tuned))
note(tuned, 1)
bench.time('op', work)
"""
    assert plan(script, fresh_caches=fresh).run().status == "PASS"
    assert lines("found") == ["False"] * 2 + [str(not fresh)] * 2


def test_without_a_control_it_is_held_against_a_baseline(plan):
    script = "bench.time('op', lambda: work({}), items=1)\nbench.value('hits', {}, better='higher')"
    bench = plan(script.format(0.02, 8), control=False)
    assert kinds(bench.run().report) == [("error", "golden")]
    assert (bench.accept().code, bench.run().status) == (0, "PASS")
    failures = plan(script.format(0.03, 4), control=False).run().report["failures"]
    assert failures == ["hits 2.00x lower", "op 1.50x slower"]


@pytest.mark.parametrize(
    ("script", "said"),
    [("", "measured nothing"), ("bench.time('op', lambda: None)", "the value is zero")],
)
def test_nothing_passes_unmeasured(plan, script, said):
    # With a clock that stands still, the batches grow to their largest.
    script = "import itertools; itertools.repeat = lambda *_: ()\n" + script
    done = plan(script).run()
    assert (done.status, said in done.report["reason"]) == ("ERROR", True)


@pytest.mark.parametrize(
    ("message", "said"),
    [
        ("nonsense\n", "is no message"),
        ('{"protocol": 2, "kind": "time", "name": "a"}\n', "it speaks version 2"),
        ('{"protocol": 1, "kind": "ran", "seconds": 1}\n', "an order that nobody gave"),
        ('{"protocol": 1, "kind": "value", "name": "a", "value": NaN}\n', "is no message"),
        ('{"protocol": 1, "kind": "value", "name": "a", "value": 1}', "has no line end"),
        ("x" * 2**21, "longer than"),
    ],
    ids=lambda value: value[:20],
)
def test_a_breach_of_the_protocol_is_an_error(bench, message, said):
    Path("message").write_text(message)
    done = bench.plan('cat message > "$BENCHPLAN_BENCH/messages"', format="bench").run()
    assert (done.status, said in done.report["reason"]) == ("ERROR", True)


def test_the_documented_workload_in_bash(bench):
    text = (Path(__file__).parents[2] / "docs/formats.md").read_text()
    script = text.partition("```bash\n")[2].partition("```")[0]
    report = bench.plan(script, runner="bash", format="bench").run().report
    assert report["status"] == "PASS"
    assert min(report["series"][0]["values"]) >= 0.002


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is no choice of CPU")
def test_a_thread_is_bound_only_while_it_is_woken():
    allowed = os.sched_getaffinity(0)
    cpus = timing.cpus_to_share([max(allowed)] * 2, allowed)
    assert cpus[:2] == [max(allowed), min(allowed)]
    with timing.waking_on(cpus, [threading.get_native_id()]):
        assert os.sched_getaffinity(0) == {max(allowed)}
    assert os.sched_getaffinity(0) == allowed


def test_only_threads_that_work_are_placed():
    done = threading.Event()
    idle = threading.Thread(target=done.wait)
    idle.start()
    before = timing.threads_of([os.getpid()])
    sum(range(3_000_000))
    busy = timing.busy_between(before, timing.threads_of([os.getpid()]))
    done.set()
    assert threading.get_native_id() in busy and idle.native_id not in busy


def test_an_interrupted_turn_does_not_count():
    assert turns_ratio([1, 9, 9, 1, 1], [1.1, 1.1, 1.1, 1.2, 1.3]) == pytest.approx(1.2)


def test_the_second_side_starts_only_when_the_first_waits(plan):
    script = "note('events', 'b'); time.sleep(0.1); note('events', 'e'); bench.time('op', work)"
    plan(script).run()
    assert "".join(lines("events")) == "be" * 4
