"""The CUDA clocks of Python and C++, on a stand-in device whose true times are known.

All times are in microseconds. A launch takes the host 4 of them.
"""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.bazel import ROOT
from tests.support.cuda import build_stand_in, toolkit

pytestmark = pytest.mark.slow

# What each function does, in words that both languages have. `slow` is 1 for the treatment.
FUNCTIONS = {
    "behind the host": "work(116), kernel(5 + 15 * slow, 0, 0)",
    "before the kernel": "work(6 + 60 * slow), kernel(100, 0, 0)",
    "unjoined stream": "kernel(1000, 0, 1)",
    "short on an unjoined stream": "work(116), kernel(5 + 15 * slow, 0, 1)",
    "longer beside the stream": "kernel(1000, 0, 0), work(500), kernel(1800, 0, 1)",
    "joined but never forked": "kernel(1000, 0, 1), join(0, 1)",
    "forked and joined": "work(500), join(1, 0), kernel(1000, 0, 1), join(0, 1)",
    "starts to synchronise": "kernel(1000, 0, 0), slow && synchronize()",
    "other device": "work(500), kernel(1000, 1, 0)",
}
# The control's and the treatment's times, and the verdict.
TRUTH = {
    "behind the host": (5, 20, "slower"),
    "behind the host host": (120, 120, "same"),
    "before the kernel": (100, 100, "same"),
    "before the kernel host": (10, 70, "slower"),
    "unjoined stream": (1000, 1000, "same"),
    "short on an unjoined stream": (125, 140, "slower"),
    # The second kernel finds its data in the cache, and takes half its time.
    "longer beside the stream": (1408, 1408, "same"),
    "joined but never forked": (1000, 1000, "same"),
    "forked and joined": (1000, 1000, "same"),
    "starts to synchronise": (1000, 1000, "same"),
    "starts to synchronise host": (4, 1004, "slower"),
    "other device": (1000, 1000, "same"),
}
PYTHON = """
import os, sys, torch
from torch import fault, join, kernel, work
from benchplan import bench
slow, synchronize = int(os.environ["AIBENCH_TREATMENT_GROUP"]), torch.cuda.synchronize
"""
CPP = """
#include "benchplan/cuda.h"
namespace bench = benchplan::bench;
extern "C" {
void work(double), kernel(double, int, long), join(long, long), fault(int);
int flush_count(), is_idle();
}
int main(int, char** arguments) {
  const std::string mode = arguments[1];
  const int slow = std::atoi(std::getenv("AIBENCH_TREATMENT_GROUP"));
  const auto synchronize = [] { return cudaDeviceSynchronize() == cudaSuccess; };
  const auto faulty = [&] { slow ? fault(std::atoi(arguments[2])) : kernel(30, 0, 0); };
  if (mode == "times") {
    %s
  } else if (mode == "faults") {
    bench::cuda::time("op", faulty);
  } else if (mode == "faults under sync") {
    bench::time("op", faulty, bench::Time().sync(cudaDeviceSynchronize));
  } else if (mode == "moves") {
    const auto launch = [] { kernel(30, 0, 0); };
    slow ? bench::cuda::time("op", launch)
         : bench::time("op", launch, bench::Time().sync(cudaDeviceSynchronize));
  } else if (mode == "own stream") {
    const auto launch = [](double time) { work(500), kernel(time, 0, 1); return time; };
    const auto options = bench::Time().setup([] { return kernel(300, 0, 1), 40.0; });
    bench::cuda::time("op", launch, options.reference([](double time) { return time; }),
                      reinterpret_cast<cudaStream_t>(1));
  } else {
    bench::cuda::time("op", [] { kernel(30, 0, 1); });
    std::printf("%%d %%d\\n", is_idle(), flush_count() > 0);
  }
}
"""


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    return build_stand_in(tmp_path_factory.mktemp("stand_in"))


@pytest.fixture(scope="module")
def program(stand_in, tmp_path_factory):
    path = tmp_path_factory.mktemp("cuda") / "program"
    calls = [f'bench::cuda::time("{name}", [&] {{ {body}; }});' for name, body in FUNCTIONS.items()]
    command = ["g++", "-std=c++17", "-Wall", "-Wextra", "-Werror", "-Wno-unused-value", "-o", path]
    command += [f"-I{ROOT / 'cc'}", "-isystem", toolkit() / "include", "-xc++", "-", "-xnone"]
    source = CPP % "\n".join(calls)
    subprocess.run([*command, stand_in["LD_PRELOAD"], "-ldl"], input=source.encode(), check=True)
    return str(path)


def python(script):
    Path("work.py").write_text(PYTHON + script)
    return [sys.executable, "-S", "work.py"]


def compare(bench, stand_in, command, **options):
    runner, *args = command
    paired = {"compare": "timing", "control": {}, "false_alarm_rate": 0.1, **options}
    return bench.plan(runner=runner, args=args, env=stand_in, format="bench", **paired).run()


def microseconds(report):
    return {
        row["name"]: (row["reference"] * 1e6, row["current"] * 1e6, row["verdict"])
        for row in report["comparisons"]
    }


@pytest.mark.parametrize("turns", ["yes", "no"])
@pytest.mark.parametrize("language", ["Python", "C++"])
def test_every_time_is_within_5_percent_of_the_truth(bench, stand_in, program, language, turns):
    lines = [f'bench.time("{name}", lambda: ({body}))' for name, body in FUNCTIONS.items()]
    script = "\n".join(lines).replace("&&", "and")
    command = python(script) if language == "Python" else [program, "times"]
    done = compare(bench, stand_in, command, turns=turns)
    found = microseconds(done.report)
    assert done.status == "FAIL", done.out
    assert {name: found[name] for name in TRUTH} == {
        name: (pytest.approx(old, rel=0.05), pytest.approx(new, rel=0.05), verdict)
        for name, (old, new, verdict) in TRUTH.items()
    }


@pytest.mark.parametrize("turns", ["yes", "no"])
def test_if_one_side_needs_the_hosts_clock_both_get_it(bench, stand_in, turns):
    """On two clocks, the side that moved its kernel to another stream would be 6 times slower."""
    script = 'bench.time("op", lambda: (work(500), kernel(100, 0, slow)), flops=1e6)'
    done = compare(bench, stand_in, python(script), turns=turns, metrics=["op", "op GFLOP/s"])
    old, new, _ = microseconds(done.report)["op"]
    assert (done.status, old, new) == ("PASS", *[pytest.approx(604, rel=0.05)] * 2)


@pytest.mark.parametrize("turns", ["yes", "no"])
@pytest.mark.parametrize(("side", "longer", "status"), [(0, 0, "PASS"), (1, 6, "FAIL")])
def test_a_sync_on_one_side_puts_both_on_its_clock(bench, stand_in, turns, side, longer, status):
    """Only the other side would be flushed, which doubles a kernel's time."""
    script = f"""
bench.time("op", lambda: kernel(30 + {longer} * slow), sync=synchronize if slow == {side} else None)
bench.time("other", lambda: (work(116), kernel(5)))
"""
    done = compare(bench, stand_in, python(script), turns=turns)
    found = microseconds(done.report)
    assert (done.status, found.keys()) == (status, {"op", "other", "other host"})
    assert found["op"][1] / found["op"][0] == pytest.approx(1 + longer / 30, rel=0.05)
    assert found["other"][1] == pytest.approx(5, rel=0.05)


def test_a_program_may_move_from_sync_to_the_devices_clock(bench, stand_in, program):
    done = compare(bench, stand_in, [program, "moves"])
    assert (done.status, microseconds(done.report)["op"][2]) == ("PASS", "same")


def test_the_hosts_time_is_held_to_a_share_of_the_whole_call(bench, stand_in):
    script = """
bench.time("hidden", lambda: (work(6 + 1.5 * slow), kernel(1000)))
bench.time("hidden but far slower", lambda: (work(6 + 4 * slow), kernel(1000)))
bench.time("bottleneck", lambda: (work(6 + 1.5 * slow), kernel(5)))
bench.time("named", lambda: (work(6 + 1.5 * slow), kernel(1000)))
"""
    done = compare(bench, stand_in, python(script), tolerance={"named host": "5%"})
    slower = {name for name, row in microseconds(done.report).items() if row[2] != "same"}
    assert slower == {"hidden but far slower host", "bottleneck host", "named host"}


def test_a_series_may_follow_one_in_inference_mode(bench, stand_in):
    script = """
with torch.inference_mode():
    bench.time("inference", lambda: kernel(30))
print(bench.time("training", lambda: kernel(90)) * 1e6)
"""
    assert float(by_hand(python(script), stand_in)) == pytest.approx(90, rel=0.05)


def test_a_function_that_stops_synchronising_needs_no_proof(bench, stand_in):
    script = 'bench.time("op", lambda: (kernel(1000), slow or synchronize()))'
    done = compare(bench, stand_in, python(script))
    assert (done.status, microseconds(done.report)["op host"][2]) == ("PASS", "faster")


def test_a_setup_on_the_device_is_outside_both_clocks(bench, stand_in, program):
    script = """
def launch(time):
    return work(500), kernel(time)
bench.time("op", launch, setup=lambda: (kernel(300) or 40,))
"""
    for command in (python(script), [program, "own stream"]):
        found = microseconds(compare(bench, stand_in, command).report)
        assert (found["op"][1], found["op host"][1]) == pytest.approx((40, 504), rel=0.05)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["faults", "700"], "CUDA error: an illegal memory access"),
        (["faults", "9"], "CUDA error: invalid configuration"),
        (["faults under sync", "700"], "waiting for the device gave the error 700"),
    ],
)
def test_a_kernel_that_faults_is_no_speed_up(bench, stand_in, program, arguments, said):
    done = compare(bench, stand_in, [program, *arguments])
    assert done.status == "ERROR" and said in done.report["reason"]


def by_hand(command, stand_in):
    python_path = f"{stand_in['PYTHONPATH']}:{ROOT / 'harness'}"
    variables = {**stand_in, "PYTHONPATH": python_path, "AIBENCH_TREATMENT_GROUP": "0"}
    return subprocess.check_output(command, env=variables, text=True).splitlines()[-1]


def test_no_work_stays_queued_and_a_profile_has_no_flush(bench, stand_in, program):
    script = """
os.environ.pop("BENCHPLAN_TORCH_PROFILE", None)  # The stand-in has no profiler.
bench.time("op", lambda: kernel(30, 1, 1))
print(torch.is_idle(), int(torch.flush_count() > 0))
"""
    for runner, *args in (python(script), [program, "idle"]):
        assert by_hand([runner, *args], stand_in) == "1 1"
        bench.plan(runner=runner, args=args, env=stand_in, format="bench")
        bench.benchplan("explain", "plan.yml", bench.case, "--profiler", "torch", "--out", "raw")
        (log,) = Path("raw").rglob("torch.log")
        assert log.read_text().split()[-2:] == ["1", "0"]


def test_by_hand_it_returns_the_devices_time_and_touches_no_other_device(bench, stand_in):
    script = """
import json
seconds = bench.time("op", lambda: (work(116), kernel(5, 1)))
print(json.dumps([seconds * 1e6, torch._C._cuda_hasPrimaryContext(0)]))
"""
    assert json.loads(by_hand(python(script), stand_in)) == [pytest.approx(5, rel=0.05), False]
