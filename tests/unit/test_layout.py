"""Code and data that only moved are not slower, without Bazel."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.bazel import ROOT, commit_all
from tests.support.layout import MAIN, kernel_after
from tests.support.plans import lines, metric

pytestmark = pytest.mark.slow

COMPILE = "-O2 kernel.cc main.cc -o program"
# As ccache does when it is called `c++`, it runs the next one on PATH.
MASQUERADE = """#!/bin/sh
[ -z "$AGAIN" ] || exit 9
AGAIN=1 PATH=$(echo "$PATH" | sed "s|${0%/*}:||") exec c++ "$@"
"""


@pytest.fixture
def moved(bench, tmp_path, monkeypatch):
    """Compares a kernel with itself, 32 bytes further. Returns the exit code and its time."""
    monkeypatch.setenv("BENCHPLAN_CACHE", str(tmp_path / "my cache"))

    def compare(build, **options):
        plan = {"runner": "./program", "args": [], "format": "json", "compare": "timing"}
        bench.plan(**plan)
        Path("main.cc").write_text(MAIN)
        Path("kernel.cc").write_text(kernel_after(64))
        commit_all(".")
        bench.plan(**plan, **options)  # The base is built as the checkout's plan says.
        Path("kernel.cc").write_text(kernel_after(96))
        done = bench.benchplan("compare", "plan.yml", "--against", "HEAD", "--build", build)
        assert done.code in (0, 1), done.err
        (row,) = json.loads(Path("benchplan-report/results.json").read_text())["results"]
        (comparison,) = row["report"]["comparisons"]
        return done.code, comparison["current"]

    return compare


def test_a_kernel_that_moved_is_slower_only_in_the_shipped_layout(moved):
    assert moved(f"c++ {COMPILE}") == (0, 10)
    assert moved(f"c++ {COMPILE}", layout="shipped") == (1, 42)


def test_a_compiler_that_is_named_by_its_path_gets_the_flags_too(moved, monkeypatch):
    monkeypatch.setenv("CXX", shutil.which("c++"))
    assert moved(f'"$CXX" {COMPILE}') == (0, 10)
    assert moved(f'"$CMAKE_CXX_COMPILER_LAUNCHER" {shutil.which("c++")} {COMPILE}') == (0, 10)


def test_a_compiler_cache_on_path_and_the_default_flags_stay_in_use(moved, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/c++").write_text(MASQUERADE)
    (tmp_path / "bin/c++").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    for name in ("CFLAGS", "CXXFLAGS"):
        monkeypatch.delenv(name, raising=False)
    assert moved(f'[ -z "$CFLAGS$CXXFLAGS" ] && c++ {COMPILE}') == (0, 10)


def in_python():
    allocate = "import ctypes; malloc = ctypes.CDLL(None).malloc; print(malloc(100_000) % 64)"
    return f"PYTHONHASHSEED=0 {sys.executable} -c '{allocate}'"


def in_cpp():
    source = '#include "benchplan/bench.h"\n'
    source += 'int main() { printf("%zu\\n", std::uintptr_t(new char[100000]) % 64); }'
    command = ["c++", "-std=c++17", f"-I{ROOT}/cc", "-xc++", "-", "-o", "place"]
    subprocess.run(command, input=source, text=True, check=True)
    return "./place"


@pytest.mark.parametrize("program", [in_python, in_cpp])
def test_data_takes_each_place_in_a_cache_line_on_both_sides_alike(bench, program):
    script = f"{program()} >> places$AIBENCH_TREATMENT_GROUP\n{metric(1)}"
    bench.plan(script, format="observer", compare="timing", control={}, max_pairs=4).run()
    assert sorted(map(int, lines("places0"))) == [0, 16, 32, 48]
    assert lines("places0") == lines("places1")

    Path("places1").unlink()
    bench.plan(script, format="observer", repeat=2, layout="shipped").run()
    first, second = lines("places1")
    assert first == second
