"""Measures the harness beside bare py_tests and ReFrame, in one run."""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial

from benchplan._model.series import MAX_SAMPLES
from benchplan._wheels.venv import make_venv
from tests.benchmarks import large_outputs, read_log
from tests.benchmarks import overhead_projects as projects
from tests.benchmarks.rows import Row, ratio_row
from tests.support.bazel import Workspace

# Keeps a slow `python3` shim on the caller's PATH from padding both sides.
FLAGS = ("--incompatible_strict_action_env",)
UNCACHED = (*FLAGS, "--nocache_test_results")
LAUNCHES = 20


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def medians(rounds: int, *actions: Callable[[], object]) -> list[float]:
    """Takes the actions in turn, so that a change in the machine's load meets them all."""
    samples = [[seconds(action) for action in actions] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def write_trivial(workspace: Workspace, count: int) -> None:
    bare = {"bare/BUILD": projects.BARE.format(count=count), "bare/empty.py": ""}
    workspace.reset(projects.trivial_plan(count), files=bare)


def running(workspace: Workspace, args: argparse.Namespace) -> Iterator[Row]:
    for count in (50, 500):
        write_trivial(workspace, count)
        workspace.write({"peer/trivial.py": projects.REFRAME.format(count=count)})
        ours, bare = (
            partial(workspace.bazel, "test", p, *UNCACHED) for p in ("ci:all", "bare:all")
        )
        reframe = partial(
            subprocess.run,
            [args.reframe, "--checkpath=trivial.py", "--run"],
            cwd=workspace.root / "peer",
            env={**os.environ, "HOME": str(workspace.root / "peer")},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        medians(1, ours, bare)  # Builds the tests, and warms the server.
        mine, empty, peer = medians(args.rounds, ours, bare, reframe)
        yield ratio_row(f"{count} trivial cases, uncached; empty py_tests", mine, empty, 1.4)
        yield ratio_row(f"{count} trivial cases, uncached; ReFrame", mine, peer)
    cached = partial(workspace.bazel, "test", "ci:all", *FLAGS)
    cached()
    yield ratio_row("500 unchanged cases again; ReFrame", medians(5, cached)[0], peer, 1 / 50)


def environments(workspace: Workspace, args: argparse.Namespace) -> Iterator[Row]:
    # The large environment is of no use afterwards, so it stays out of the user's cache.
    workspace.env = {**workspace.env, "BENCHPLAN_CACHE": str(workspace.root.parent / "cache")}
    workspace.reset(projects.NUMPY_PLAN, projects.NUMPY_BUILD, projects.NUMPY_FILES)
    workspace.bazel("build", "ci:s/small/cpu", *FLAGS)
    runfiles = workspace.root / "bazel-bin/ci/s/small/cpu.runfiles"
    archive = next(runfiles.glob("*_env_*/environment.tar.gz")).resolve()
    prefix = next(path for path in archive.parent.glob("unpacked/*") if path.is_dir())
    sizes = [path.lstat().st_size for path in prefix.rglob("*") if not path.is_dir()]
    ballast = projects.write_ballast(workspace.root, 9 * len(sizes), 9 * sum(sizes))
    with projects.serving(ballast) as url:
        workspace.edit("ci/large.yml", "]", f", pip: ['ballast @ {url}']]")
        workspace.bazel("test", "ci:all", *FLAGS, code=3)
    workspace.bazel("run", "ci:accept", *FLAGS)

    venv = workspace.root / "venv"
    make_venv(venv, prefix, next(runfiles.glob("_main/ci/plan.installed_*.d")).resolve())

    def by_hand() -> None:
        for _ in range(LAUNCHES):
            subprocess.run(["bench", venv], env={"PATH": f"{venv}/bin"}, check=True)

    serial = (*UNCACHED, f"--runs_per_test={LAUNCHES}", "--local_test_jobs=1")
    tests = [partial(workspace.bazel, "test", f"ci:s/{w}/cpu", *serial) for w in ("small", "large")]
    medians(1, *tests)
    small, large, hand = (total / LAUNCHES for total in medians(args.rounds, *tests, by_hand))
    size = f"{len(sizes):,} files, {sum(sizes) / 1e6:.0f} MB"
    yield Row(
        f"A case with NumPy ({size}) and two wheels; by hand",
        f"{small:.2f} s",
        f"{hand:.2f} s",
        f"{small - hand:.3f} s more",
        "at most 0.3 s",
        small - hand <= 0.3,
    )
    yield ratio_row(
        "Its overhead in ten times the files and bytes", large - hand, small - hand, 1.2
    )


def analysis(workspace: Workspace, args: argparse.Namespace) -> Iterator[Row]:
    def analyse(count: int, pattern: str, plan: str = "") -> float:
        workspace.bazel("shutdown")
        write_trivial(workspace, 1)
        workspace.bazel("build", "--nobuild", "ci:all", "bare:all")
        write_trivial(workspace, count)
        if plan:
            workspace.write({"ci/plan.yml": plan})
        return seconds(partial(workspace.bazel, "build", "--nobuild", pattern))

    jobs = [(10_000, "ci:all"), (10_000, "bare:all"), (1000, "ci:all")]
    samples = [
        [*(analyse(*job) for job in jobs), analyse(1, "ci:all", projects.matrix_plan())]
        for _ in range(args.rounds)
    ]
    ours, bare, tenth, matrix = map(statistics.median, zip(*samples, strict=True))
    yield ratio_row("Loading and analysing 10,000 cases; bare py_tests", ours, bare, 2)
    yield ratio_row("The same; 1,000 cases", ours, tenth, 10)
    yield ratio_row("10,000 cases of a matrix; 10,000 written out", matrix, ours, 1)


def memory(workspace: Workspace, _: argparse.Namespace) -> Iterator[Row]:
    log = workspace.root / "large.log"
    read_log.write_log(log, 10**9, MAX_SAMPLES, read_log.NOISE)
    peaks = {
        "Comparing a 1 GB output": large_outputs.measure()["resident_mb"],
        "Reading a 1 GB log of a million samples": read_log.measure(log)["resident_mb"],
    }
    log.unlink()
    for measure, peak in peaks.items():
        yield Row(measure, f"{peak:.0f} MB", "", "peak resident", "under 300 MB", peak < 300)


PARTS = {part.__name__: part for part in (running, environments, analysis, memory)}
