"""Compares two builds of a real kernel once: with `benchplan run`, or with pyperf."""

from __future__ import annotations

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

from benchplan._model.units import conversion
from tests.support.bazel import ROOT

SOURCES = Path(__file__).parent / "kernels"
# How often a call repeats its work. The control's is UNCHANGED.
UNCHANGED, SLOWER_BY_10, SLOWER_BY_30 = 10, 11, 13


class Kernel(NamedTuple):
    name: str
    command: list[str]
    variables: dict[str, str]

    def given(self, **variables: object) -> Kernel:
        more = {name: str(value) for name, value in variables.items()}
        return self._replace(variables={**self.variables, **more})


class Outcome(NamedTuple):
    """`times` is the treatment's typical time of each series, and `ratio` the worst slowdown."""

    red: bool
    seconds: float
    launches: int
    times: list[float]
    ratio: float = 1.0


def compile_kernel(folder: Path) -> Path:
    program = folder / "kernel"
    flags = ["-std=c++17", "-O2", f"-I{ROOT / 'cc'}"]
    subprocess.run(["c++", *flags, SOURCES / "kernel.cc", "-o", program], check=True)
    return program


def by_hand(kernel: Kernel) -> list[float]:
    """Returns the seconds of each series, from the table that it prints with no runner."""
    variables = {**kernel.variables, "REPEATS": str(UNCHANGED), "PYTHONPATH": str(ROOT / "harness")}
    rows = subprocess.check_output(kernel.command, env=variables, text=True).splitlines()[1:]
    return [float(number) * conversion(unit, "s") for number, unit, *_ in map(str.split, rows)]


def with_benchplan(folder: Path, kernel: Kernel, repeats: int, **options: Any) -> Outcome:
    """The seconds are those of the whole command. Every option of the gate is its default."""
    workload = {
        "runner": kernel.command[0],
        "args": kernel.command[1:],
        "format": "bench",
        "env": {**kernel.variables, "REPEATS": repeats},
        "control": {"env": {"REPEATS": UNCHANGED}},
        **options,
    }
    suite = {"platforms": {"cpu": {}}, "workloads": {"w": workload}}
    (folder / "plan.yml").write_text(json.dumps({"PLATFORMS": {"cpu": {}}, "SUITES": {"s": suite}}))
    command = [sys.executable, "-m", "benchplan", "run", "plan.yml", "s/w/cpu", "--out", "out"]
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    seconds = time.perf_counter() - started
    (path,) = folder.glob("out/**/report.json")
    report = json.loads(path.read_text())
    if report["status"] == "ERROR" and not report["series"]:
        raise RuntimeError(f"{kernel.name} was not measured:\n{done.stdout}{done.stderr}")
    times = [series["summary"]["p50"] for series in report["series"] if not series.get("aside")]
    ratio = 1 / (report["ratio"] or 1)
    return Outcome(done.returncode != 0, seconds, len(report["launches"]), times, ratio)


def with_pyperf(folder: Path, kernel: Kernel, repeats: int) -> Outcome:
    """Red is a difference that `compare_to` finds significant, for the worse, and 5% or more."""
    started = time.perf_counter()
    files = [folder / "control.json", folder / "treatment.json"]
    for path, count in zip(files, (UNCHANGED, repeats), strict=True):
        path.unlink(missing_ok=True)
        command = [*kernel.command, "--pyperf", "--quiet", "--copy-env", f"--output={path}"]
        subprocess.run(command, env={"REPEATS": str(count)}, capture_output=True, check=True)
    compare = [kernel.command[0], "-m", "pyperf", "compare_to", "--min-speed=5", *map(str, files)]
    said = subprocess.check_output(compare, text=True)
    launches = sum(len(json.loads(path.read_text())["benchmarks"][0]["runs"]) for path in files)
    return Outcome("slower" in said, time.perf_counter() - started, launches, [])
