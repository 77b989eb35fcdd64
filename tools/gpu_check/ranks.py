"""A workload for torchrun, in whose treatment the last rank is slower."""

from __future__ import annotations

import functools
import os
import time

import torch

from benchplan import bench

_STEP_SECONDS = 0.01


def step(values: torch.Tensor, seconds: float) -> None:
    torch.distributed.all_reduce(values)
    time.sleep(seconds)


def main() -> None:
    rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    has_own_card = torch.cuda.device_count() >= ranks
    if torch.cuda.is_available():
        torch.cuda.set_device(rank if has_own_card else 0)
    torch.distributed.init_process_group("nccl" if has_own_card else "gloo")
    values = torch.zeros(1024, device="cuda" if torch.cuda.is_available() else "cpu")
    is_slow = os.environ["AIBENCH_TREATMENT_GROUP"] == "1" and rank == ranks - 1
    for name, steps in (("unchanged", 1), ("one slower rank", 3 if is_slow else 1)):
        bench.time(name, functools.partial(step, values, steps * _STEP_SECONDS))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
