"""Several ranks that time in step. These tests start them with a shell, which is far quicker.

test_gpu_check.py has an unchanged collective, and one slower rank, under the real torchrun.
"""

import sys
from pathlib import Path

import pytest

from tests.support.plans import alive, lines

pytestmark = pytest.mark.slow

LAUNCH = f"""
for rank in 0 1; do RANK=$rank WORLD_SIZE=2 {sys.executable} -S work.py & echo $! >> pids; done
wait
"""
PRELUDE = """
import os, time
from benchplan import bench
from benchplan.bench import _calls, _clocks
rank = int(os.environ["RANK"])
odd_one = rank == 1 and os.environ["AIBENCH_TREATMENT_GROUP"] == "1"
now, calls = 0, 0
_calls.perf_counter = _clocks.perf_counter = lambda: now
def work(milliseconds):
    global now, calls
    now, calls = now + milliseconds / 1000, calls + 1
"""


def run(bench, script, **options):
    Path("work.py").write_text(PRELUDE + script)
    paired = {"compare": "timing", "control": {}, "false_alarm_rate": 0.1, **options}
    done = bench.plan(LAUNCH, format="bench", **paired).run()
    assert not any(map(alive, lines("pids")))
    return done


@pytest.mark.parametrize(("last", "status"), [(1, "PASS"), (3, "FAIL")])
def test_the_slowest_rank_is_the_time_and_all_make_the_same_calls(bench, last, status):
    script = f"""
seconds = bench.time("step", lambda: work({last} if odd_one else 2 - rank))
print(calls, seconds, file=open(f"calls-{{os.getppid()}}", "a"))
"""
    done = run(bench, script)
    (row,) = done.report["comparisons"]
    assert (done.status, row["reference"]) == (status, pytest.approx(0.002))
    assert row["current"] == pytest.approx(max(last, 2) / 1000)
    assert {len(set(lines(path))) for path in Path().glob("calls-*")} == {1}


def test_each_ranks_result_is_checked(bench):
    script = """
def step():
    return work(1) or [float(rank + odd_one)]
bench.time("step", step, reference=lambda: [float(rank)])
"""
    done = run(bench, script, compare="yes")
    assert done.status == "FAIL" and "step [rank=1]" in done.report["reason"]


@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        ("os._exit(3)", "rank 1 ended before step had been timed"),
        ("1 / 0", "rank 1 failed with ZeroDivisionError"),
        ("time.sleep(600)", "timed out, as rank 1 had not returned from step"),
    ],
)
def test_a_rank_that_dies_or_hangs_is_named_and_leaves_no_process(bench, trouble, said):
    script = f'bench.time("step", lambda: work(1) or (odd_one and calls == 5 and {trouble}))'
    done = run(bench, script, timeout=0.05 if "sleep" in trouble else 2)
    assert done.status == "ERROR" and said in done.report["reason"]


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ('bench.time(f"step {rank}", lambda: work(1))', "must time the same series"),
        (
            'for name in "ab"[: 2 - rank]: bench.time(name, lambda: work(1))',
            "rank 1 ended before b had been timed",
        ),
    ],
)
def test_ranks_that_are_out_of_step_are_an_error(bench, script, said):
    done = run(bench, script)
    assert done.status == "ERROR" and said in done.report["reason"]


def test_one_rank_may_time_alone_if_the_plan_says_so(bench):
    script = 'rank or bench.time("step", lambda: work(1))'
    assert run(bench, script, env={"BENCHPLAN_RANKS": "1"}).status == "PASS"
