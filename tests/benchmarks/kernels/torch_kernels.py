"""The first SERIES of six PyTorch operators, on two threads. Each runs REPEATS times a call."""

import os
from collections.abc import Callable
from functools import partial

import torch

from benchplan import bench

REPEATS, SERIES = int(os.environ["REPEATS"]), int(os.environ["SERIES"])


def repeated(operator: Callable[[], object]) -> None:
    for _ in range(REPEATS):
        operator()


torch.set_num_threads(2)
operators = []
for rows in (256, 512):
    x, weights = torch.randn(rows, 256), torch.randn(256, 64)
    operators += [
        ("softmax", rows, partial(torch.softmax, x, -1)),
        ("layer_norm", rows, partial(torch.layer_norm, x, [256])),
        ("matmul", rows, partial(torch.matmul, x, weights)),
    ]
for number in range(int(os.environ.get("PASSES", "1"))):
    for name, rows, operator in operators[:SERIES]:
        bench.time(name, partial(repeated, operator), params={"rows": rows, "pass": number})
