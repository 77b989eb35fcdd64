"""A softmax in NumPy. REPEATS=11 is a build that is 10% slower than REPEATS=10.

With SETUP, each call gets a new matrix. With CHECKED too, its results have a reference.
"""

import os
import sys
from typing import Any

import numpy as np

REPEATS = int(os.environ["REPEATS"])
MATRIX = np.random.default_rng(0).standard_normal((96, 256), dtype=np.float32)


def softmax(matrix: Any) -> Any:
    powers = np.exp(matrix - matrix.max(axis=1, keepdims=True))
    powers /= powers.sum(axis=1, keepdims=True)
    return powers


def kernel(matrix: Any = MATRIX) -> Any:
    for _ in range(REPEATS - 1):
        softmax(matrix)
    return softmax(matrix)


if "--pyperf" in sys.argv:
    import pyperf

    runner = pyperf.Runner(add_cmdline_args=lambda command, _: command.append("--pyperf"))
    runner.argparser.add_argument("--pyperf", action="store_true")
    runner.bench_func("softmax", kernel)
else:
    from benchplan import bench

    setup = (lambda: (MATRIX.copy(),)) if "SETUP" in os.environ else None
    reference = (lambda x: softmax(x.astype(float))) if "CHECKED" in os.environ else None
    for number in range(int(os.environ.get("PASSES", "1"))):
        bench.time("softmax", kernel, setup=setup, reference=reference, params={"pass": number})
