"""A pool of stand-in cards: how a long queue fares, and what watching a card costs."""

from __future__ import annotations

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from benchplan._devices.pool import find_pool
from benchplan._devices.watch import CardWatch
from benchplan._model.case import Platform
from tests.benchmarks.rows import Row
from tests.support.bazel import Workspace
from tests.support.cards import Cards

CASES, CARDS, JOBS = 200, 8, 64
# The clocks are scaled down 150 times: a case of 20 minutes, under Bazel's limit of an hour.
CASE_SECONDS, LIMIT_SECONDS = 8, 24
_WORKLOAD = """
date +%s.%N
set_card pids 9; sleep {seconds}; set_card pids ''
date +%s.%N
"""
_PLAN = """
PLATFORMS: {{h100: {{accelerator: nvidia}}}}
SUITES:
  s:
    platforms: {{h100: {{pipelines: [ci]}}}}
    runner: sh
    args: [work.sh]
    data: [work.sh]
    compare: no
    workloads: {{{workloads}}}
"""
_WATCHED_SECONDS = 5


def queue(workspace: Workspace, args: argparse.Namespace) -> Iterator[Row]:
    # A sandboxed workload can write nowhere else that is shared.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        cards = Cards(Path(folder, "driver"), CARDS)
        host = {"LD_LIBRARY_PATH": str(cards.folder), "BENCHPLAN_LEASES": f"{folder}/leases"}
        yield from _queue(workspace, cards, host)
        yield _watching(cards, host)


def _queue(workspace: Workspace, cards: Cards, host: dict[str, str]) -> Iterator[Row]:
    plan = _PLAN.format(workloads=", ".join(f"w{n}: {{}}" for n in range(CASES)))
    script = cards.functions + _WORKLOAD.format(seconds=CASE_SECONDS)
    workspace.reset(plan, files={"work.sh": script})
    flags = [
        "--define=benchplan_platforms=all",
        f"--jobs={JOBS}",
        "--incompatible_strict_action_env",
    ]
    workspace.bazel("build", "//ci:all", *flags, env=host)
    outcome = workspace.test(
        "//ci:all", *flags, f"--test_timeout={LIMIT_SECONDS}", code=None, env=host
    )
    passed = [name for name, status in outcome.status.items() if status == "PASSED"]
    spans: dict[str, list[list[float]]] = {}
    for name in passed:
        span = [float(word) for word in workspace.printed(name).split()[-2:]]
        spans.setdefault(workspace.report(name)["device"]["uuids"], []).append(span)
    every = [span for own in spans.values() for span in own]
    overlaps = sum(a[1] > b[0] for own in spans.values() for a, b in pairwise(sorted(own)))
    wall = max(end for _, end in every) - min(start for start, _ in every)
    use = sum(end - start for start, end in every) / (CARDS * wall)
    title = f"{CASES} cases of {CASE_SECONDS} s on {CARDS} cards, --jobs={JOBS}"
    errors = CASES - len(passed)
    yield Row(f"{title}: errors", str(errors), "", target="none", holds=not errors)
    yield Row("Overlaps on a card", str(overlaps), "", target="none", holds=not overlaps)
    yield Row("Use of the cards", f"{use:.1%}", "", f"{wall:.0f} s", "at least 90%", use >= 0.9)


def _watching(cards: Cards, host: dict[str, str]) -> Row:
    """This is our side of the cost. tools/gpu-check measures a real driver's."""
    vendor, devices, _ = find_pool(Platform("p", gpu=True), 1, {**os.environ, **host})
    probe = vendor.probe(devices[0], host)
    assert probe
    watch, delays = CardWatch({devices[0].uuid: probe}), []
    for _ in range(50):
        started = time.perf_counter()
        with watch():
            pass
        delays.append(time.perf_counter() - started)
    with watch():
        cards.set(0, pids=9)
        started = time.process_time()
        time.sleep(_WATCHED_SECONDS)
        share = (time.process_time() - started) / _WATCHED_SECONDS
        cards.set(0, pids="")
    delay = f"{statistics.median(delays) * 1000:.1f} ms a launch"
    return Row("Watching a stand-in card", delay, "", f"{share:.2%} of a CPU meanwhile")
