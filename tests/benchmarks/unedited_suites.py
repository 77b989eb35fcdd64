"""Sets a verdict on an unedited suite beside a plain run, and the tool's own comparison."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from tests.benchmarks.load import load
from tests.benchmarks.rows import Row
from tests.support.suites import compile_with_google_benchmark, installed

_SOURCES = Path(__file__).parent / "suites"
_SIZE, _LARGE_SIZE = 20, 200
_TOLERANCE = 0.05
# An unchanged build is tried once in so many trials of the slower, as only its time has a target.
_UNCHANGED_EVERY = 5
# One plain run's figures are off by more than 10% on a shared machine, so many brief ones serve.
_BRIEF_RUNS = 20


class Condition(NamedTuple):
    """The targets for time are in plain runs."""

    name: str
    surroundings: Callable[[], contextlib.AbstractContextManager[None]]
    most_unchanged: float
    most_slower: float
    least_caught: float


_CONDITIONS = {
    "quiet": Condition("quiet", contextlib.nullcontext, 0.5, 1, 0.99),
    "load": Condition("under load", load, 1, 2, 0.95),
}


class Outcome(NamedTuple):
    """`named` are the benchmarks that were called slower, and `times` the control's, by name."""

    seconds: float
    red: bool
    named: list[str]
    times: dict[str, float]


class Tool(ABC):
    """`slower` is the benchmark that the slower build repeats 11 times, in place of 10."""

    name: str
    format: str
    slower: str
    out_flag: str
    brief_flag: str
    trials: int
    command: list[str]

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @abstractmethod
    def own_comparison(self, old: Path, new: Path) -> list[str]:
        """Returns the benchmarks that the tool itself finds slower by more than the tolerance."""

    def plain_run(self, out: Path, slower: str, *flags: str) -> float:
        variables = {"SIZE": str(_SIZE), "SLOWER": slower}
        command = [*self.command, f"{self.out_flag}={out}", *flags]
        started = time.perf_counter()
        subprocess.run(command, cwd=self.folder, env=variables, capture_output=True, check=True)
        return time.perf_counter() - started

    def brief_times(self) -> dict[str, float]:
        with tempfile.TemporaryDirectory() as folder:
            self.plain_run(Path(folder, "out.json"), "", self.brief_flag)
            return _times(Path(folder, "out.json"))

    def verdict(self, slower: str = "", size: int = _SIZE) -> Outcome:
        """The seconds are those of the whole command. Every option of the gate is its default."""
        workload = {
            "runner": self.command[0],
            "args": [*self.command[1:], f"{self.out_flag}={{results}}/out.json"],
            "format": self.format,
            "env": {"SIZE": size, "SLOWER": slower or "none"},
            "control": {"env": {"SLOWER": ""}},
        }
        suite = {"platforms": {"cpu": {}}, "workloads": {"w": workload}}
        plan = {"PLATFORMS": {"cpu": {}}, "SUITES": {"s": suite}}
        own = Path(tempfile.mkdtemp(dir=self.folder))
        (own / "plan.yml").write_text(json.dumps(plan))
        command = [sys.executable, "-m", "benchplan", "run", f"{own.name}/plan.yml", "s/w/cpu"]
        command += ["--out", str(own / "out")]
        variables = {**os.environ, "BENCHPLAN_LEASES": str(own / "leases")}
        started = time.perf_counter()
        done = subprocess.run(
            command, cwd=self.folder, env=variables, capture_output=True, text=True
        )
        seconds = time.perf_counter() - started
        (path,) = own.glob("out/**/report.json")
        rows = json.loads(path.read_text())["comparisons"]
        if len(rows) != size:
            raise RuntimeError(
                f"{self.name} gave {len(rows)} verdicts:\n{done.stdout}{done.stderr}"
            )
        named = [row["name"] for row in rows if row["verdict"] == "slower"]
        times = {row["name"]: row["reference"] for row in rows}
        return Outcome(seconds, done.returncode != 0, named, times)


class GoogleBenchmark(Tool):
    name, format = "Google Benchmark", "google_benchmark"
    slower, trials = "sort/48", 100
    out_flag, brief_flag = "--benchmark_out", "--benchmark_min_time=0.1s"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        source = _SOURCES / "google_suite.cc"
        self.command = [str(compile_with_google_benchmark(source, folder / "suite", "-O2"))]

    def own_comparison(self, old: Path, new: Path) -> list[str]:
        script = installed("google_benchmark_tools") / "share/benchmark/compare.py"
        dump = self.folder / "difference.json"
        command = [installed("scipy") / "bin/python", script, "-d", dump, "benchmarks", old, new]
        subprocess.run(command, capture_output=True, check=True)
        rows = [row for row in json.loads(dump.read_text()) if row["name"] != "OVERALL_GEOMEAN"]
        return [row["name"] for row in rows if row["measurements"][0]["time"] > _TOLERANCE]


class PytestBenchmark(Tool):
    name, format = "pytest-benchmark", "pytest_benchmark"
    slower, trials = "test[count-48]", 20
    out_flag, brief_flag = "--benchmark-json", "--benchmark-max-time=0.1"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        (folder / "test_suite.py").write_text((_SOURCES / "pytest_suite.py").read_text())
        self.command = [str(installed("pytest_benchmark") / "bin/pytest"), "test_suite.py"]

    def own_comparison(self, old: Path, new: Path) -> list[str]:
        """Applies the rule of `--benchmark-compare-fail=median:5%`, to spare another run."""
        before = _times(old)
        return [name for name, now in _times(new).items() if now > before[name] * (1 + _TOLERANCE)]


_TOOLS: dict[str, type[Tool]] = {"google": GoogleBenchmark, "pytest": PytestBenchmark}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the part `suites`")
    group.add_argument("--tool", choices=_TOOLS, action="append", help="default: both")
    group.add_argument("--machine", choices=_CONDITIONS, action="append", help="default: both")
    group.add_argument("--trials", type=int, help="of the slowdown; default: 100, or 20 of pytest")
    group.add_argument("--jobs", type=int, default=1, help="trials at once, which adds to the load")
    group.add_argument("--plain-runs", type=int, default=2, help="unchanged; one more is slower")


def measure(folder: Path, args: argparse.Namespace) -> Iterator[Row]:
    for key in args.tool or _TOOLS:
        (folder / key).mkdir()
        tool = _TOOLS[key](folder / key)
        for condition in map(_CONDITIONS.__getitem__, args.machine or _CONDITIONS):
            with condition.surroundings():
                yield from _beside_plain_runs(tool, condition, args)


def _beside_plain_runs(tool: Tool, condition: Condition, args: argparse.Namespace) -> Iterator[Row]:
    """The plain runs are spread among the trials, so that a change in the machine meets both."""
    trials, runs = args.trials or tool.trials, args.plain_runs
    files = [tool.folder / f"plain{number}.json" for number in range(runs + 1)]
    plain_runs, same, changed, glances = [], [], [], []
    with ThreadPoolExecutor(args.jobs) as pool:
        for number, path in enumerate(files):
            plain_runs.append(pool.submit(tool.plain_run, path, tool.slower * (number == runs)))
            for trial in range(number, trials, len(files)):
                if trial % _UNCHANGED_EVERY == 0:
                    same.append(pool.submit(tool.verdict))
                changed.append(pool.submit(tool.verdict, tool.slower))
                if condition is _CONDITIONS["quiet"] and trial < _BRIEF_RUNS:
                    glances.append((changed[-1], pool.submit(tool.brief_times)))
            if number == runs // 2:
                large = pool.submit(tool.verdict, size=_LARGE_SIZE)
    plain = [run.result() for run in plain_runs]
    unchanged, slower = ([trial.result() for trial in own] for own in (same, changed))
    where = f"{tool.name}, {condition.name}"
    yield _time_row(f"{where}: unchanged", unchanged, plain, condition.most_unchanged)
    yield _time_row(f"{where}: one is 10% slower", slower, plain, condition.most_slower)
    yield _growth(where, large.result(), unchanged)
    alarms = [bool(tool.own_comparison(files[0], path)) for path in files[1:-1]]
    reds = [outcome.red for outcome in unchanged]
    yield Row(f"{where}: red though unchanged; its own comparison", _share(reds), _share(alarms))
    caught = [outcome.red and outcome.named == [tool.slower] for outcome in slower]
    yield Row(
        f"{where}: the slowdown is caught, and only it; its own comparison",
        _share(caught),
        _share([tool.own_comparison(path, files[-1]) == [tool.slower] for path in files[:-1]]),
        f"{mean(caught):.0%}",
        f"at least {condition.least_caught:.0%}",
        mean(caught) >= condition.least_caught,
    )
    if glances:
        yield _accuracy(tool, [(ours.result().times, own.result()) for ours, own in glances])


def _time_row(title: str, outcomes: list[Outcome], plain: list[float], most: float) -> Row:
    ours, theirs = mean(outcome.seconds for outcome in outcomes), mean(plain)
    return Row(
        f"{title}; a plain run",
        f"{ours:.1f} s (n={len(outcomes)})",
        f"{theirs:.1f} s (n={len(plain)})",
        f"{ours / theirs:.2f} plain runs",
        f"at most {most:g}",
        ours / theirs <= most,
    )


def _accuracy(tool: Tool, runs: list[tuple[dict[str, float], dict[str, float]]]) -> Row:
    """Takes our times and the tool's own, from runs next to each other."""
    ratios = [
        median(ours[name] for ours, _ in runs) / median(own[name] for _, own in runs)
        for name in runs[0][0]
    ]
    return Row(
        f"{tool.name}, quiet: the times of {len(ratios)} series; the tool's own",
        "",
        "",
        f"{min(ratios):.2f} to {max(ratios):.2f}x",
        "within 10%",
        all(abs(ratio - 1) <= 0.1 for ratio in ratios),
    )


def _growth(where: str, large: Outcome, outcomes: list[Outcome]) -> Row:
    small, most = mean(outcome.seconds for outcome in outcomes), _LARGE_SIZE / _SIZE
    return Row(
        f"{where}: {_LARGE_SIZE} unchanged benchmarks; {_SIZE}",
        f"{large.seconds:.1f} s (n=1{', red' * large.red})",
        f"{small:.1f} s (n={len(outcomes)})",
        f"{large.seconds / small:.1f}x",
        f"at most {most:g}x",
        large.seconds / small <= most and not large.red,
    )


def _times(path: Path) -> dict[str, float]:
    rows = json.loads(path.read_bytes())["benchmarks"]
    return {row["name"]: row.get("real_time") or row["stats"]["median"] for row in rows}


def _share(outcomes: list[bool]) -> str:
    return f"{sum(outcomes)} of {len(outcomes)}"
