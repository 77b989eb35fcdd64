"""Times real kernels, which the treatment repeats 5% or 10% more often.

Usage: workload.py bench|do_bench DEVICE SETTINGS
"""

from __future__ import annotations

import functools
import json
import os
import sys
from collections.abc import Callable
from time import perf_counter

import torch

from benchplan import bench

Kernel = Callable[[], object]
_REPEATS = 20


def kernels(device: str) -> dict[str, Kernel]:
    """On a card, each takes long enough that launching it is not what is timed."""
    size = 4096 if device == "cuda" else 128
    x, y = (torch.randn(size, size, device=device) for _ in range(2))
    square = x[: size // 2, : size // 2].contiguous()
    if device == "cuda":
        from triton_add import add

        square = square.half()
    else:
        add = torch.add
    return {
        "matmul": lambda: square @ square,
        "softmax": lambda: torch.softmax(x, -1),
        "add": lambda: add(x, y),
    }


def repeated(kernel: Kernel, percent: int) -> Kernel:
    is_treatment = os.environ["AIBENCH_TREATMENT_GROUP"] == "1"
    repeats = range(_REPEATS * (100 + percent * is_treatment) // 100)

    def call() -> None:
        for _ in repeats:
            kernel()

    return call


def do_bench_seconds(function: Kernel, device: str) -> float:
    if device == "cuda":
        from triton.testing import do_bench

        return float(do_bench(function)) / 1000
    # Its method, for the CPU: 25 ms of warm-up, then the mean over 100 ms.
    for seconds in (0.025, 0.1):
        calls, started = 0, perf_counter()
        while (elapsed := perf_counter() - started) < seconds:
            function()
            calls += 1
    return elapsed / calls


def main(mode: str, device: str, settings: str) -> None:
    """`settings` is JSON: the `kernels` to time, and the slowdown of each of their `series`."""
    torch.set_num_threads(1)
    chosen, available = json.loads(settings), kernels(device)
    series = [
        (name, {"percent": percent, "trial": trial}, repeated(available[name], percent))
        for name in chosen["kernels"]
        for trial, percent in enumerate(chosen["series"])
    ]
    if mode == "bench":
        for name, params, function in series:
            bench.time(name, function, params=params)
        return
    theirs = functools.partial(do_bench_seconds, device=device)
    libraries = {name: sys.modules.get(name) for name in ("torch", "triton")}
    answer = {
        "versions": {name: module.__version__ for name, module in libraries.items() if module},
        "series": [[params["percent"], theirs(function)] for _, params, function in series],
        "alone": {
            name: [bench.time(name, available[name]), theirs(available[name])]
            for name in chosen["kernels"]
        },
    }
    print(json.dumps(answer))


if __name__ == "__main__":
    main(*sys.argv[1:])
