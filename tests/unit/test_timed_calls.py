"""The work that is timed is the work that is checked. Workloads own their clock, as in turns."""

import functools
import random
import threading
from concurrent.futures import Future
from pathlib import Path

import numpy as np
import pytest

from benchplan import bench
from benchplan._sampling.bench.timing import Stalls, TurnSeconds
from benchplan.bench import _calls, _clocks
from tests.support.plans import lines
from tests.unit import test_turns

slow = pytest.mark.slow
plan, verdicts = test_turns.plan, test_turns.verdicts


@pytest.fixture
def work(monkeypatch):
    """Moves the clock that bench reads. Reading it takes 50 ns."""
    now = 0.0

    def move(seconds=5e-8):
        nonlocal now
        now += seconds
        return now

    for module in (_clocks, _calls):
        monkeypatch.setattr(module, "perf_counter", move)
    return move


def test_each_call_has_its_own_arguments_and_their_making_is_not_timed(work):
    made, ahead = [], []

    def setup():
        work(2e-6)
        made.append(1)
        return ([1],)

    def pop(items):
        ahead.append(len(made) - len(ahead))
        return work(1e-7), items.pop()

    assert bench.time("pop", pop, setup=setup) == pytest.approx(1e-7, rel=0.01)
    assert 32 < max(ahead) <= 65


def test_a_costly_set_up_gets_fewer_calls(work):
    bench.time("op", lambda _: work(1e-7), setup=lambda: ([work(0.1)],))
    assert work() < 2


def test_large_arguments_are_made_one_at_a_time(work):
    events = []

    def setup():
        events.append("s")
        return (np.empty(2**20),)

    bench.time("op", lambda _: (events.append("c"), work(1e-4)), setup=setup)
    assert "ss" not in "".join(events[1:])


BUFFER = np.zeros(2)


@pytest.mark.parametrize("given", [lambda: None, lambda: (5,), lambda: ([], BUFFER[:])])
def test_a_set_up_that_resets_something_leads_its_own_call(work, given):
    def setup():
        BUFFER[:] = 1
        return given()

    def use_up(*_):
        assert BUFFER.all()
        BUFFER[:] = work(1e-5) * 0

    assert bench.time("op", use_up, setup=setup) == pytest.approx(1e-5, rel=1e-3)


async def coroutine():
    pass


@pytest.mark.parametrize(
    ("function", "options", "said"),
    [
        (coroutine, {}, "returns a coroutine"),
        (lambda: (n for n in [1]), {}, "returns a generator"),
        (lambda: map(abs, [1]), {}, "returns a map"),
        (lambda: {"a": Future()}, {}, "returns a Future"),
        (lambda: (1, {"a": [{Future()}]}), {}, "returns a Future"),
        (lambda: [threading.Thread()], {}, "returns a Thread"),
        (lambda: print, {}, "only returns a function"),
        (lambda: functools.partial(print, 1), {}, "only returns a function"),
        (len, {"setup": lambda: [1]}, "must return a tuple"),
        (list, {"reference": [1]}, "must be a function"),
        (list.sort, {"setup": lambda: ([1],), "reference": sorted}, "function returns None"),
        (lambda: BUFFER, {"reference": lambda: (BUFFER, BUFFER)}, "the arrays 0, 1"),
        (lambda: BUFFER[::-1], {"reference": lambda: BUFFER}, "shares memory"),
    ],
)
def test_a_result_that_is_not_the_work_is_refused(work, function, options, said):
    def timed(*arguments):
        work(1e-6)
        return function(*arguments)

    with pytest.raises((TypeError, ValueError), match=said):
        bench.time("op", timed, **options)


def test_a_future_must_be_done_in_every_call(work):
    done = Future()
    done.set_result(1)
    assert bench.time("waited", lambda: (work(0.01), {done})) == pytest.approx(0.01, rel=1e-3)
    lucky = [done]
    with pytest.raises(ValueError, match="returns a Future"):
        bench.time("left", lambda: (work(0.01), lucky.pop() if lucky else Future()))


@pytest.mark.parametrize(("function", "reference"), [(np.any, np.any), (np.sort, sorted)])
def test_numpys_numbers_are_results_as_pythons_are(work, capsys, function, reference):
    timed = lambda x: (work(0.01), function(x))[1]  # noqa: E731
    bench.time("op", timed, setup=lambda: (np.ones(3),), reference=reference)
    assert capsys.readouterr().out.count("not judged") == 1


def test_a_view_of_pythons_own_buffer_is_shared_memory():
    buffer = bytearray(8)
    with pytest.raises(ValueError, match="shares memory"):
        bench.output("y", np.frombuffer(buffer, "uint8"), reference=memoryview(buffer))


def test_a_call_that_is_quicker_than_a_lambda_is_honest():
    assert bench.time("get", functools.partial({1: 2}.get, 1)) > 0


def test_a_function_may_build_a_function(work):
    assert bench.time("compile", lambda: (work(0.01), print)[1]) == pytest.approx(0.01, rel=1e-3)


def test_a_thread_may_stay_but_not_end_after_its_call(work):
    threads, release = [], threading.Event()

    def start(most):
        work(0.01)
        if len(threads) < most:
            threads.append(threading.Thread(target=release.wait))
            threads[-1].start()
        elif most > 3:
            release.set()
            threads[-1].join()

    bench.time("pool", lambda: start(3))
    with pytest.raises(ValueError, match="a thread that it started"):
        bench.time("left", lambda: start(6))


def test_columns_of_one_array_are_not_shared_memory():
    table = np.array([[random.random()] * 2] * 3)
    bench.output("y", table[:, 0], reference=table[:, 1])
    with pytest.raises(ValueError, match="shares memory"):
        bench.output("y", table[:2], reference=table[1:])


SORTING = """
import random
calls, memory = 0, {}
def sort(numbers, seconds=0.02):
    global calls
    calls += 1
    work(seconds)
    numbers.sort()
    return numbers
def reference(numbers):
    memory['referred'] = calls
    return sorted(numbers)
varied = lambda: (random.sample(range(10**6), 9),)
equal = lambda: ([3, 1, 2],)
shuffled = lambda: (random.sample(range(9), 9),)
def kept(numbers, seconds=0.02):
    if 'answer' not in memory:
        memory['answer'] = sort(numbers, seconds)
    work(1e-4)
    return memory['answer']
"""


def sorting(plan, new, options="setup=varied, reference=reference", **plan_options):
    script = f"{SORTING}bench.time('sort', ({new}) if NEW else sort, {options})"
    return plan(script, **{"compare": True, "false_alarm_rate": 0.2, **plan_options})


@slow
@pytest.mark.parametrize(
    "kernel",
    [
        "kept",
        "lambda x: sort(x)[:: 1 if calls < 40 else -1]",
        "lambda x: sort(x)[:: 1 if memory.get('referred') == calls - 1 else -1]",
    ],
)
def test_a_kernel_that_is_wrong_only_while_it_is_timed_fails(plan, kernel):
    report = sorting(plan, kernel, compare="outputs", control=False).run().report
    assert report["status"] == "FAIL"
    assert "the output sort differs from its computed reference" in report["reason"]


@slow
def test_without_set_up_the_reference_sees_the_input_before_any_call(plan):
    script = "x = [1, 2]\ndef op(): work(); x[:] = 0, 0; return [0, 0]\n"
    script += "bench.time('op', op, reference=lambda: [2 * n for n in x])"
    assert plan(script, compare="outputs", control=False).run().status == "FAIL"


@slow
def test_each_array_of_a_result_is_an_output_in_every_pair(plan):
    script = f"""{SORTING}
both = lambda f: lambda x: (f(x), {{'sum': sum(x)}})
bench.time('sort', both(sort), setup=varied, reference=both(reference), params={{'n': 9}})
bench.time('slower', lambda: work(0.03 if NEW else 0.02))
"""
    report = plan(script, compare=True, false_alarm_rate=0.2).run().report
    assert report["failures"] == ["slower 1.50x slower"] and not report["errors"]
    names = ["sort [n=9, result=0]", "sort [n=9, result=1.sum]"]
    assert [(row["name"], row["passed"]) for row in report["outputs"]] == [(n, True) for n in names]


@slow
@pytest.mark.parametrize(
    ("kernel", "options", "status"),
    [
        ("lambda x: sort(x, 0.007)", "setup=varied", "PASS"),
        ("lambda x: sort(x, 0.001 if calls else 1)", "setup=varied, reference=reference", "PASS"),
        ("lambda x: sort(x, 0.001)", "setup=equal, reference=reference", "PASS"),
        ("lambda x: sort(x, 0.001)", "setup=varied", "ERROR"),
        ("lambda x: kept(x, 0.019)", "setup=equal, reference=reference", "ERROR"),
        ("kept", "setup=shuffled, reference=reference", "ERROR"),
    ],
)
def test_a_huge_speed_up_needs_proof(plan, kernel, options, status):
    report = sorting(plan, kernel, options).run().report
    assert (report["status"], verdicts(report)) == (status, {"sort": "faster"})
    assert ("`reference`" in report["reason"]) == (status == "ERROR")


def stalling(old, new, usual=0.002):
    """Each side stalls in every so many calls; never for 0."""
    return f"""
calls = 0
def kernel():
    global calls
    calls += 1
    period = {new} if NEW else {old}
    work(0.02 if period and calls % period == 0 else {usual})
bench.time('op', kernel)
"""


@slow
@pytest.mark.parametrize(
    ("script", "options"),
    [
        (stalling(0, 2), {}),
        (stalling(0, 10), {}),
        (stalling(0, 10), {"turns": False}),
        (stalling(10, 3), {}),
        (stalling(0, 10, "0.001 if NEW else 0.002"), {}),
        (stalling(3, 3, "0.0024 if NEW else 0.002"), {}),
    ],
    ids=["half", "tenth", "without turns", "more often", "put off", "typical call"],
)
def test_a_stall_in_some_calls_is_slower(plan, script, options):
    report = plan(script, false_alarm_rate=0.2, **options).run().report
    assert (report["status"], verdicts(report)) == ("FAIL", {"op": "slower"})


@slow
@pytest.mark.parametrize(
    "script",
    [
        stalling(2, 2),
        stalling(10, 10),
        stalling(0, 0, "0.03 if NEW and calls in (9, 31) else 0.002"),
        stalling(0, 0, "5 if NEW and calls == 1 else 0.002"),
    ],
    ids=["both", "both, seldom", "the machine's", "first call"],
)
def test_other_stalls_cost_no_launch(plan, script):
    report = plan(script).run().report
    assert (report["status"], len(report["launches"])) == ("PASS", 4)


@pytest.mark.parametrize(("waited", "factor"), [(0, 1.9), (9, 1)])
def test_time_without_a_cpu_is_no_stall(waited, factor):
    steady = [TurnSeconds(1, 1, 0)] * 50
    stalled = [*steady[:9], TurnSeconds(10, 10, waited)] * 5
    assert Stalls([steady, stalled], 0.05).factors == pytest.approx([1, factor])


@pytest.mark.parametrize(("stalled", "in_doubt"), [({0: 9, 15: 0.6}, False), ({0: 3, 25: 3}, True)])
def test_only_a_stall_that_may_recur_earns_more_turns(stalled, in_doubt):
    steady = [TurnSeconds(1, 1, 0)] * 50
    stalling = [TurnSeconds(1, 1 + stalled.get(turn, 0), 0) for turn in range(50)]
    assert Stalls([steady, stalling], 0.05).in_doubt == in_doubt


@slow
def test_a_program_may_speak_only_the_protocols_first_fields(plan):
    script = """
import json
pipes = os.environ['BENCHPLAN_BENCH']
def send(**fields):
    note(pipes + '/messages', json.dumps({'protocol': 1, **fields}))
send(kind='time', name='op')
for order in open(pipes + '/orders'):
    if order.startswith('done'):
        break
    _, untimed, timed = order.split()
    send(kind='ran', seconds=int(timed) * (0.001 if NEW else 0.02))
"""
    report = plan(script, false_alarm_rate=0.2).run().report
    assert (report["status"], verdicts(report)) == ("PASS", {"op": "faster"})


@slow
def test_a_decided_series_returns_a_warm_time(plan):
    script = """
costs = iter([3, 1])
note('returned', round(bench.time('op', lambda: work(next(costs, 0.002))), 6))
bench.time('slower', lambda: work(0.03 if NEW else 0.02))
"""
    plan(script, false_alarm_rate=0.2).run()
    assert len(lines("returned")) > 4 and set(lines("returned")) == {"0.002"}


@slow
@pytest.mark.parametrize("call", ["bench.time('op', work, ", "bench.output('op', [1], "])
def test_one_name_twice_asks_for_params(plan, call):
    script = f"{call}params=dict(a=1, b=2))\n{call}params=dict(b=2, a=1))"
    report = plan(script).run().report
    assert report["status"] == "ERROR" and "apart with `params`" in report["reason"]


@slow
def test_a_refusal_names_its_series_and_cannot_be_caught(plan):
    script = "try: bench.time('op', lambda: iter([work()]) if NEW else work())\nexcept: pass"
    done = plan(script).run()
    assert (done.status, "Traceback" in done.out) == ("ERROR", False)
    assert done.report["reason"].startswith("op: it returns a list_iterator")


@slow
def test_a_waiver_accepts_a_speed_up_without_proof(plan, benchplan):
    bench = sorting(plan, "lambda x: sort(x, 0.001)", "setup=varied")
    assert "waive" in bench.run().report["reason"]
    said = benchplan("waive", "plan.yml", "s/w/cpu", "--results", "out", "--reason", "A table")
    assert "sort: 20.00x faster, accepted without proof" in said.out
    report = bench.run().report
    assert (report["status"], report["waivers"][0]["state"]) == ("SKIP", "applied")


@slow
def test_a_stall_is_slower_than_a_stored_baseline_too(plan):
    bench = plan(stalling(0, 0), control=False)
    bench.run()
    assert bench.accept().code == 0
    report = plan(stalling(0, 10), control=False).run().report
    assert report["failures"][0].endswith("slower in total time, as some calls stall")


@slow
def test_a_results_shape_may_follow_its_arguments(plan):
    script = f"""{SORTING}
setup = lambda: (random.sample(range(10**6), random.randint(1, 999)),)
bench.time('sort', sort, setup=setup, reference=reference)
"""
    assert plan(script, compare=True).run().status == "PASS"


TUNING = """
cache = {cache} + '/pick'
if is_cold := not os.path.exists(cache):
    note(cache, 1.15 if NEW and not os.path.exists('unlucky') else 1)
    note('tunings', 1)
    NEW and note('unlucky', 1)
seconds = float(open(cache).read()) * ({slowdown} if NEW else 1)
print('{{"metric": "op", "unit": "s", "value": %f}}' % (seconds + {compiling} * is_cold))
os.environ.get('BENCHPLAN_BENCH') and bench.time('op', lambda: work(0.02 * seconds))
"""


@slow
@pytest.mark.parametrize("variable", ["TRITON_CACHE_DIR", "HOME"])
def test_one_lucky_pick_of_an_autotuner_decides_nothing(plan, monkeypatch, tmp_path, variable):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    script = TUNING.format(cache=f"os.environ[{variable!r}]", slowdown=1, compiling=0)
    report = plan(script, pass_env=["TRITON_CACHE_DIR"]).run().report
    assert (report["status"], len(lines("tunings"))) == ("PASS", len(report["launches"]))


@slow
def test_compiling_afresh_does_not_dilute_a_slowdown(plan):
    script = TUNING.format(cache="os.environ['HOME']", slowdown=1.3, compiling=100)
    bench = plan("", format="json", warmup=1, false_alarm_rate=0.2)
    Path("work.py").write_text(
        test_turns.PRELUDE.replace("from benchplan import bench", "") + script
    )
    assert bench.run().report["failures"] == ["op 1.30x slower"]
