"""`explain` with real profilers. Planted costs are several times all else, to outlast any load."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchplan._model.case import Build, Case, Platform
from benchplan._model.case_id import CaseId
from benchplan._model.experiment import Experiment
from benchplan._model.health import Health, no_watch
from benchplan._model.observation import Launch
from benchplan._model.verdict import Verdict
from benchplan._runner.explaining import explain_red
from benchplan._runner.preparation import Stage
from benchplan._sampling.profiling.profilers import Cost, Spot
from benchplan._sampling.profiling.session import ranked
from tests.support.plans import duration, kinds, lines, wait_until

slow = pytest.mark.slow

SIDES = {"env": {"SIZE": "8"}, "control": {"env": {"SIZE": "1"}}, "compare": "timing"}
# The function that grows is the smaller one in the control.
FUNCTIONS = """
import json, os, sys, threading, time
SIZE = int(os.environ["SIZE"])
def steady(scale):
    time.sleep(2 * scale)
def planted(scale):
    return sum(time.sleep(scale) or 0 for _ in range(SIZE))
threading.Thread(target=threading.Event().wait, daemon=True).start()
"""
SCRIPT = """
parent = open(f"/proc/{os.getppid()}/comm").read()
if "ONLY_UNDER_A_PROFILER" not in os.environ or "py-spy" in parent:
    steady(0.08), planted(0.08)
with open(sys.argv[1] + "/result.json", "w") as stream:
    json.dump({"execution_duration": SIZE}, stream)
"""
BENCH = """
from benchplan import bench
bench.time("both", lambda: (steady(0.004), planted(0.004)))
bench.time("unwanted", lambda: print("called", file=open("calls", "a")))
"""
OPERATORS = """
import os, torch
from benchplan import bench
torch.set_num_threads(1)
x, long = torch.randn(256, 256), torch.randn(2000 * int(os.environ["SIZE"]) ** 2)
bench.time("layer", lambda: (x @ x, torch.sort(long), x.relu()), params={"n": 256})
"""
PROGRAM = """
#include <stdlib.h>
volatile long sink;
void steady(long steps) { for (long i = 0; i < steps; ++i) sink += i; }
void planted(long steps) { for (long i = 0; i < steps; ++i) sink ^= i; }
void both(long steps) { steady(2 * steps); planted(atoi(getenv("SIZE")) * steps); }
int main(void) { both(4000000); }
"""
BINDING = """
import ctypes
from benchplan import bench
library = ctypes.CDLL("./kernels.so")
bench.time("both", lambda: library.both(100000))
"""


def python_plan(bench, script, python=sys.executable, **options):
    Path("work.py").write_text(script)
    return bench.plan(runner=str(python), args=["work.py", "{results}"], **{**SIDES, **options})


def explain(bench, *flags):
    done = bench.benchplan("explain", "plan.yml", bench.case, "--json", *flags)
    assert done.code == 0, done.err
    return json.loads(done.out)


def first(explanation):
    assert explanation["parts"], explanation
    part = explanation["parts"][0]
    return explanation["profiler"], part["name"], part["place"]


@slow
def test_a_planted_python_function_comes_first(bench):
    explanation = explain(python_plan(bench, FUNCTIONS + SCRIPT), "--out", "raw")
    assert first(explanation) == ("py-spy", "planted", "work.py")
    assert explanation["differences"] == [
        {"kind": "variable", "name": "SIZE", "control": "1", "treatment": "8"}
    ]
    stacks = list(Path("raw").glob("s/w/cpu/*/profiles/*/stacks.txt"))
    assert ["planted" in path.read_text() for path in stacks] == [True, True]


@slow
@pytest.mark.parametrize("turns", ["yes", "no"])
def test_both_sides_of_a_bench_workload_make_the_same_calls(bench, turns):
    python_plan(bench, FUNCTIONS + BENCH, format="bench", turns=turns)
    explanation = explain(bench, "--metric", "both", "--profiler", "py-spy")
    assert first(explanation) == ("py-spy", "planted", "work.py")
    # Had each side run for the same time, `steady` would have shrunk to a third.
    assert all(part["share"] > -0.3 for part in explanation["parts"])
    assert len(lines("calls")) == 2


@slow
def test_a_planted_pytorch_operator_comes_first(bench, torch_python):
    explanation = explain(
        python_plan(bench, OPERATORS, torch_python, format="bench"), "--out", "raw"
    )
    assert first(explanation) == ("torch", "aten::sort", "layer [n=256]")
    assert explanation["parts"][0]["calls"] == [1, 1]
    traces = list(Path("raw").rglob("trace-*.json"))
    assert ["aten::sort" in path.read_text() for path in traces] == [True, True]


def test_a_pattern_that_matches_no_series_gives_no_table(bench):
    explanation = explain(python_plan(bench, FUNCTIONS + BENCH, format="bench"), "--metric", "typo")
    assert explanation["parts"] == []
    assert "timed none of the series" in explanation["notes"][0]


def compile_for_perf(*flags):
    probe = ["perf", "record", "--quiet", "--event=cpu-clock", "--no-buildid-cache", "true"]
    if not shutil.which("perf") or subprocess.run(probe).returncode:
        pytest.skip("perf is missing, or may not sample here")
    subprocess.run(["cc", "-xc", "-", *flags], input=PROGRAM.encode(), check=True)


@slow
def test_a_function_behind_a_python_binding_is_left_to_perf(bench):
    compile_for_perf("-shared", "-fPIC", "-o", "kernels.so")
    explanation = explain(python_plan(bench, BINDING, format="bench"))
    assert first(explanation) == ("perf", "planted", "kernels.so")


@slow
def test_a_planted_compiled_function_comes_first(bench):
    compile_for_perf("-o", "program")
    bench.plan(runner="./program", args=[], **SIDES)
    assert first(explain(bench)) == ("perf", "planted", "program")


@slow
def test_the_plan_explains_a_red_case_and_keeps_its_measured_files(bench):
    env = {"SIZE": "8", "ONLY_UNDER_A_PROFILER": ""}
    python_plan(bench, FUNCTIONS + SCRIPT, explain="yes", env=env, false_alarm_rate=0.1)
    done = bench.run()
    assert (done.code, done.status) == (1, "FAIL")
    assert first(done.report["explanation"]) == ("py-spy", "planted", "work.py")
    assert "profile:   planted in work.py is " in done.out
    assert (bench.folder / "profiles/control/stacks.txt").exists()
    assert (bench.folder / "result.json").stat().st_mtime < min(
        path.stat().st_mtime for path in bench.folder.glob("profiles/*/*")
    )
    assert "profile: planted in work.py" in bench.benchplan("report", "out", "--out", "page").out
    assert "- Profile: planted in work.py" in Path("page/summary.md").read_text()
    assert "Where the time differs, by py-spy" in Path("page/report.html").read_text()


def stored_plan(bench, script, seconds, **options):
    script = f"echo launch >> launches\n{script}\n{duration(seconds)}"
    return bench.plan(script, compare="timing", **{"explain": "yes", **options}).golden(1.0)


def test_a_green_case_is_not_profiled(bench):
    done = stored_plan(bench, "", 1).run()
    assert (done.status, done.report["explanation"], len(lines("launches"))) == ("PASS", None, 1)


def test_a_crash_is_not_launched_again(bench):
    done = stored_plan(bench, "exit 3", 1).run()
    assert "nothing was profiled" in done.report["explanation"]["notes"][0]
    assert len(lines("launches")) == 1


def test_a_missing_profiler_is_a_note_and_changes_no_verdict(bench, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(
        shutil, "which", lambda name, **k: None if name in ("py-spy", "perf") else which(name, **k)
    )
    done = stored_plan(bench, "", 2).run()
    assert (done.code, kinds(done.report)[0]) == (1, ("failure", "performance"))
    notes = [note.partition(";")[0] for note in done.report["explanation"]["notes"]]
    assert notes == ["py-spy is not installed", "perf is not installed"]
    assert bench.benchplan("explain", "plan.yml", bench.case).code == 0


def test_a_signal_during_profiling_leaves_the_verdict(bench):
    process = stored_plan(bench, "[ $(wc -l < launches) = 1 ] || exec sleep 600", 2).start()
    wait_until(lambda: len(lines("launches")) == 2)
    process.terminate()
    assert (process.wait(), kinds(bench.report())[0]) == (1, ("failure", "performance"))
    assert "cut short" in bench.report()["explanation"]["notes"][0]


def test_profiling_ends_at_its_limit(bench):
    script = f"[ $(wc -l < launches) = 1 ] || {sys.executable} -c 'import time; time.sleep(600)'"
    done = stored_plan(bench, script, 2, explain=0.01).run()
    assert done.status == "FAIL"
    assert "stopped after 0.6 s" in done.report["explanation"]["notes"][0]


def test_packages_and_the_devices_health_are_listed_and_secrets_are_not(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter22")
    new, old = Build("run", ["--key=hunter22"]), Build("run")
    case = Case(CaseId("s", "w", "gpu"), Platform("gpu"), "", new, old, pass_env=["TOKEN"])
    packages = {
        "treatment": {"triton": "3.5", "six": "1"},
        "control": {"triton": "3.4", "six": "1"},
    }
    launches = [
        Launch("treatment", health=[Health(sm_clock_mhz=1200, temperature_celsius=70)]),
        Launch("control", health=[Health(sm_clock_mhz=1980, temperature_celsius=69)]),
    ]
    verdict = Verdict(status="FAIL", launches=launches)
    found = explain_red(
        Experiment.of(case), Stage({}, {}, {}, packages, no_watch, []), verdict, tmp_path, None
    ).differences
    assert [(item.name, item.control, item.treatment) for item in found] == [
        ("command", "run", "run --key=[redacted]"),
        ("clock, MHz", "1980", "1200"),
        ("triton", "3.4", "3.5"),
    ]


def test_parts_are_ranked_by_what_they_add_to_their_own_series():
    def profile(small, large):
        return {
            Spot("add", "operator", series="small"): Cost(small),
            Spot("add", "operator", series="large"): Cost(large),
        }

    parts = ranked(profile(2e-6, 1.1), profile(1e-6, 1.0))
    assert [(part.place, round(part.share, 2)) for part in parts] == [("small", 1), ("large", 0.1)]


def test_a_difference_that_sampling_alone_could_give_is_left_out():
    new = {Spot("rare"): Cost(0.04), Spot("grown"): Cost(1.5)}
    old = {Spot("rare"): Cost(0.02), Spot("grown"): Cost(1.0)}
    assert [part.name for part in ranked(new, old, sample_seconds=0.0025)] == ["grown"]


def test_a_function_is_followed_into_a_program_of_another_name():
    new = {Spot("same", file="new.py"): Cost(9), Spot("grown", file="new.py"): Cost(3)}
    old = {Spot("same", file="old.py"): Cost(9), Spot("grown", file="old.py"): Cost(1)}
    assert [(part.name, part.control) for part in ranked(new, old)] == [("grown", 1)]
