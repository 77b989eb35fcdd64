"""The real benchmark tools, installed on first use, and a workspace with suites of theirs."""

import subprocess
from pathlib import Path

_SCRIPT = Path(__file__).parents[2] / "tools/lib/suites.sh"


def installed(tool):
    """Returns the prefix that this function of tools/lib/suites.sh prints."""
    command = ["bash", "-c", f'source "$0" && {tool}', _SCRIPT]
    return Path(subprocess.check_output(command, text=True).strip())


def compile_with_google_benchmark(source, program, *flags, library="google_benchmark"):
    prefix = installed(library)
    (shared,) = prefix.glob("lib/**/libbenchmark.so")
    libraries = [shared, f"-Wl,-rpath,{shared.parent}", "-Wl,--allow-shlib-undefined", "-pthread"]
    command = ["c++", "-std=c++17", *flags, f"-I{prefix}/include", source, *libraries]
    subprocess.run([*command, "-o", program], check=True)
    return program


_PLAN = """
PLATFORMS: {{cpu: {{}}}}
SUITES:
  s:
    platforms: {{cpu: {{pipelines: [ci]}}}}
    compare: timing
    control: {{env: {{SIDE: control}}}}
    false_alarm_rate: 0.2
    workloads:
      google:
        runner: ci/google
        args: ['--benchmark_out={{results}}/out.json', --benchmark_min_time=0.05]
        data: [ci/work, ci/google]
        format: google_benchmark
      pytest:
        runner: '{python}'
        args: [-m, pytest, ci/test_it.py, '--benchmark-json={{results}}/bench.json']
        data: [ci/work, ci/test_it.py]
        format: pytest_benchmark
"""
_GOOGLE = """
#include <benchmark/benchmark.h>
#include <fstream>
void Work(benchmark::State& state) {
  double seconds;
  std::ifstream("ci/work") >> seconds;
  for (auto _ : state) state.SetIterationTime(seconds);
}
BENCHMARK(Work)->UseManualTime();
BENCHMARK_MAIN();
"""
_PYTEST = """
import pytest
now = [0.0]
@pytest.mark.benchmark(timer=lambda: now[0])
def test_work(benchmark):
    benchmark(lambda seconds: now.insert(0, now.pop() + seconds), float(open("ci/work").read()))
"""


def with_two_suites(workspace):
    """Each of them reports the seconds that ci/work gives."""
    plan = _PLAN.format(python=installed("pytest_benchmark") / "bin/python")
    workspace.reset(plan, files={"ci/work": "0.001", "ci/test_it.py": _PYTEST, "ci/a.cc": _GOOGLE})
    compile_with_google_benchmark(workspace.root / "ci/a.cc", workspace.root / "ci/google")
    return workspace
