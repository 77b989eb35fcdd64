"""Programs that use the real Google Benchmark. They spin on CPU time, so load changes no figure."""

import itertools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.plans import lines
from tests.support.suites import compile_with_google_benchmark

pytestmark = pytest.mark.slow

SOURCE = r"""
#include <benchmark/benchmark.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>
#include <cstdio>
#include <cstdlib>
#include <thread>

const bool kNew = getenv("AIBENCH_TREATMENT_GROUP")[0] == '1';
long Now() {
  timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}
void Spin(long microseconds) { for (long end = Now() + microseconds; Now() < end;) {} }
template <int N> __attribute__((noinline)) void Count(long count) {
  for (volatile long n = 0; n < count; n = n + N) {}
}
auto* Add(const char* name, void (*iteration)(long), long items = 1) {
  return benchmark::RegisterBenchmark(name, [=](benchmark::State& state) {
    FILE* notes = fopen("runs", "a");
    fprintf(notes, "%d %s %ld\n", getpid(), name, long(state.max_iterations));
    fclose(notes);
    long number = 0;
    for (auto _ : state) iteration(++number);
    state.SetItemsProcessed(number * items);
  });
}
int main(int argc, char** argv) {
  Add("same<int[2]> (a+b)", [](long) { Spin(200); });
  Add("same", [](long) { Spin(300); });
  Add("same_fixed", [](long) { Spin(200); })->Iterations(7);
  Add("slower", [](long) { Spin(kNew ? 300 : 200); });
  Add("waits", [](long) { Spin(200); if (kNew) usleep(2000); });
  Add("hands_over", [](long) { kNew ? std::thread(Spin, 2000).join() : Spin(200); });
  Add("periodic", [](long n) { Spin(kNew && n % 150 == 0 ? 30000 : 200); });
  Add("seldom", [](long n) { Spin(kNew && n % 50 == 0 ? 100000 : 2000); });
  Add("lazy", [](long) {
    static const bool loaded = (Spin(90000), true);
    Spin(kNew && loaded ? 300 : 200);
  });
  Add("warms_up", [](long n) { Spin(kNew && n == 2 ? 1400 : 200); });
  Add("spins", [](long) {  // As a wait for some moment does, it takes less when it shares a CPU.
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    Spin(CPU_COUNT(&cpus) == 1 ? 500 : 1000);
  });
  Add("does_less", [](long) { Spin(200); }, kNew ? 1 : 2);
  Add("counts", [](long) { Count<1>(kNew ? 400000 : 100000); });
  if (!kNew) Add("removed", [](long) { Spin(200); });
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
"""


def _built(factory, library):
    source = factory.mktemp("suite") / "suite.cc"
    source.write_text(SOURCE)
    return str(compile_with_google_benchmark(source, source.with_suffix(""), library=library))


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return _built(tmp_path_factory, "google_benchmark")


@pytest.fixture
def run(bench, program):
    def run(pattern, **options):
        args = ["--benchmark_out={results}/out.json", f"--benchmark_filter={pattern}"]
        own = {"runner": program, "args": args, "format": "google_benchmark", "control": {}}
        return bench.plan(compare="timing", **{"false_alarm_rate": 0.2} | own | options).run()

    return run


def verdicts(done):
    return {row["name"]: row["verdict"] for row in done.report["comparisons"]}


def turns():
    """Returns the process and the benchmark of each turn."""
    runs = [line.rpartition(" ")[0].split(" ", 1) for line in lines("runs")]
    return [key for key, _ in itertools.groupby(runs)]


@pytest.mark.parametrize("library", ["newest", "Debian's"])
def test_an_unchanged_suite_takes_turns_and_passes(run, library, tmp_path_factory):
    old = library == "Debian's"
    options = {"runner": _built(tmp_path_factory, "debian_google_benchmark")} if old else {}
    done = run("^same", **options)
    names = ["same<int[2]> (a+b)", "same", "same_fixed/iterations:7"]
    assert (done.status, verdicts(done)) == ("PASS", dict.fromkeys(names, "same"))
    typical = {series["name"]: series["summary"]["p0"] for series in done.report["series"]}
    assert typical["same"] == pytest.approx(300_000, rel=0.1)
    assert {"same cpu_time", "same items_per_second"} < typical.keys()
    pids, order = zip(*turns()[:6], strict=True)
    assert order == (names[0], names[0], "same", "same", "same_fixed", "same_fixed")
    assert pids == pids[:2] * 3
    fixed = [line.split() for line in lines("runs") if "same_fixed" in line]
    assert {count for *_, count in fixed} == {"7"}
    assert len({pid for pid, *_ in fixed}) == len(fixed)


def test_a_slowdown_is_named_once_and_later_pairs_run_only_it(run):
    done = run("^(same|slower)$")
    assert (done.status, verdicts(done)) == ("FAIL", {"slower": "slower", "same": "same"})
    assert done.report["comparisons"][0]["slowdown"] == pytest.approx(1.5, rel=0.05)
    assert {name for _, name in turns()[-4:]} == {"slower"}


@pytest.mark.parametrize("name", ["waits", "hands_over", "periodic", "seldom", "lazy"])
def test_neither_cpu_time_nor_short_runs_hide_a_slowdown(run, name):
    done = run(name)
    assert (done.status, verdicts(done)) == ("FAIL", {name: "slower"})


def test_short_runs_do_not_make_a_slowdown_of_a_warm_up(run):
    done = run("warms_up", false_alarm_rate=0.001)
    assert (done.status, verdicts(done)) == ("PASS", {"warms_up": "same"})


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_a_wait_that_spins_is_not_halved_by_sharing_a_cpu(run):
    (series, *_) = run("spins").report["series"]
    assert series["name"] == "spins" and series["summary"]["p0"] > 1e6


def test_a_rate_is_judged_once_it_says_more_than_the_time(run):
    done = run("does_less")
    assert verdicts(done) == {"does_less": "same", "does_less items_per_second": "slower"}


def test_a_benchmark_that_is_gone_is_lost_once(run):
    done = run("^(same|removed)$")
    assert done.status != "PASS"
    assert verdicts(done) == {"same": "same", "removed": "missing"}


@pytest.mark.parametrize(
    "line", ['--benchmark_out="$1/out.json"', "--benchmark_format=json | cat", "> /dev/null"]
)
def test_a_wrapper_script_may_hide_the_flags(run, program, line):
    Path("wrap.sh").write_text(
        f"{program} --benchmark_filter=slower --benchmark_min_time=0.02 {line}"
    )
    done = run("", runner="sh", args=["wrap.sh", "{results}"], tolerance=0.1)
    assert (done.status, verdicts(done)) == ("FAIL", {"slower": "slower"})


def test_without_turns_the_tool_keeps_its_own_timing(run):
    run("^same$", turns=False, max_pairs=1)
    assert max(int(line.split()[-1]) for line in lines("runs")) * 300e-6 > 0.5


def test_explain_holds_equal_iterations_against_each_other(run):
    probe = ["perf", "record", "--quiet", "--event=cpu-clock", "--no-buildid-cache", "true"]
    if not shutil.which("perf") or subprocess.run(probe).returncode:
        pytest.skip("perf is missing, or may not sample here")
    explanation = run("^(same|counts)$", explain=True).report["explanation"]
    assert "Count<1" in explanation["parts"][0]["name"]
    assert explanation["parts"][0]["share"] > 0.3
    assert "iterations of counts" in explanation["notes"][0]
