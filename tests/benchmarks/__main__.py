"""Measures the harness beside bare py_tests and ReFrame, and the gate on real kernels."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tests.benchmarks import (
    false_reds,
    gpu_pool,
    large_environment,
    layout,
    overhead,
    turns,
    unedited_suites,
)
from tests.benchmarks.rows import HEADING, Row
from tests.support.bazel import Workspace, copy_checkout

IN_BAZEL = {**overhead.PARTS, "queue": gpu_pool.queue, "parts": large_environment.parts}
IN_A_FOLDER = {**false_reds.PARTS, "layout": layout.measure}
PARTS = [*IN_BAZEL, *IN_A_FOLDER, "turns", "suites"]


def measure(part: str, folder: Path, args: argparse.Namespace) -> Iterator[Row]:
    if part == "turns":
        yield from turns.measure(folder, args.kernels, args.rounds)
        return
    if part == "suites":
        yield from unedited_suites.measure(folder, args)
        return
    if part in IN_A_FOLDER:
        yield from IN_A_FOLDER[part](folder)
        return
    workspace = Workspace(folder / "workspace", copy_checkout(folder / "source"))
    try:
        yield from IN_BAZEL[part](workspace, args)
    finally:
        workspace.close()


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/benchmark", description=__doc__)
    parser.add_argument("--reframe", help=argparse.SUPPRESS)
    parser.add_argument("--kernels", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=2, help="more make the figures surer")
    parser.add_argument("--only", choices=PARTS, action="append", help="default: every part")
    unedited_suites.add_arguments(parser)
    args = parser.parse_args()
    print(HEADING)
    missed = False
    for part in args.only or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            for row in measure(part, Path(folder), args):
                print(row, flush=True)
                missed |= not row.holds
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())
