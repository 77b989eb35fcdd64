"""Times real kernels, which the treatment repeats more often.

Usage: workload.py bench|do_bench DEVICE SETTINGS
"""

from __future__ import annotations

import functools
import json
import os
import sys
from collections.abc import Callable
from statistics import median
from time import perf_counter
from typing import Any

import torch

from benchplan import bench
from gpu_check.streams import behind_host

Kernel = Callable[[], object]
_PROFILES = 5
_REPEATS = 20
_FLUSH_BYTES = 256 * 2**20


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


def profiled_seconds(function: Kernel, device: str) -> float:
    """The time of its kernels, after a flush like ours. On the CPU, that of its operators."""
    cache = torch.empty(_FLUSH_BYTES if device == "cuda" else 0, dtype=torch.int8, device=device)

    def profile(work: Kernel) -> dict[str, float]:
        with torch.profiler.profile() as profiler:
            for _ in range(_REPEATS):
                cache.zero_()
                work()
            torch.ones(1, device=device).item()  # Waits for the device.
        return {
            event.key: event.self_cpu_time_total if device == "cpu" else event.device_time_total
            for event in profiler.key_averages()
            if event.device_type.name == device.upper()
        }

    own = profile(lambda: None)
    # A profile gives only totals, and one interruption can outweigh all its calls.
    totals = [
        sum(time for key, time in profile(function).items() if key not in own)
        for _ in range(_PROFILES)
    ]
    return median(totals) / _REPEATS / 1e6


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
    alone = {name: available[name] for name in chosen["kernels"]}
    if device == "cuda":
        alone["5 us behind 120 us of the host"] = lambda: behind_host(120, 5)
    answer: dict[str, Any] = {
        "versions": {name: module.__version__ for name, module in libraries.items() if module},
        "series": [[params["percent"], theirs(function)] for _, params, function in series],
        "alone": {
            name: {"bench.time": bench.time(name, kernel), "do_bench": theirs(kernel)}
            for name, kernel in alone.items()
        },
    }
    # Last, since every launch is slower once the profiler has been on.
    for name, kernel in alone.items():
        answer["alone"][name]["torch.profiler"] = profiled_seconds(kernel, device)
    print(json.dumps(answer))


if __name__ == "__main__":
    main(*sys.argv[1:])
