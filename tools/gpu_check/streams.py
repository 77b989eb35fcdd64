"""A workload whose treatment is slower only where a simple clock would not look."""

from __future__ import annotations

import os
from collections.abc import Callable
from time import perf_counter

import torch

from benchplan import bench

_CYCLES_A_MICROSECOND = 2000


def kernel(microseconds: float) -> None:
    torch.cuda._sleep(int(microseconds * _CYCLES_A_MICROSECOND))


def behind_host(on_host: float, on_device: float) -> None:
    end = perf_counter() + on_host / 1e6
    while perf_counter() < end:
        pass
    kernel(on_device)


def functions(slower: bool) -> dict[str, Callable[[], object]]:
    kernel(1)
    unjoined, long = torch.cuda.Stream(), 1500 if slower else 1000

    def on_other_stream() -> None:
        with torch.cuda.stream(unjoined):
            kernel(long)

    def on_other_device() -> None:
        with torch.cuda.device(1):
            kernel(long)

    def synchronising() -> None:
        kernel(long)
        torch.cuda.synchronize()

    return {
        "unchanged": lambda: behind_host(50, 100),
        "other stream": on_other_stream,
        "synchronises": synchronising,
        "kernel behind the host": lambda: behind_host(120, 20 if slower else 5),
        "host before the kernel": lambda: behind_host(70 if slower else 10, 100),
        **({"other device": on_other_device} if torch.cuda.device_count() > 1 else {}),
    }


if __name__ == "__main__":
    for name, function in functions(os.environ["AIBENCH_TREATMENT_GROUP"] == "1").items():
        bench.time(name, function)
