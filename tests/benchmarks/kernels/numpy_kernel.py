"""A softmax in NumPy. REPEATS=11 is a build that is 10% slower than REPEATS=10."""

import os
import sys

import numpy as np

REPEATS = int(os.environ["REPEATS"])
MATRIX = np.random.default_rng(0).standard_normal((96, 256), dtype=np.float32)


def kernel() -> None:
    for _ in range(REPEATS):
        powers = np.exp(MATRIX - MATRIX.max(axis=1, keepdims=True))
        powers /= powers.sum(axis=1, keepdims=True)


if "--pyperf" in sys.argv:
    import pyperf

    runner = pyperf.Runner(add_cmdline_args=lambda command, _: command.append("--pyperf"))
    runner.argparser.add_argument("--pyperf", action="store_true")
    runner.bench_func("softmax", kernel)
else:
    from benchplan import bench

    for _ in range(int(os.environ.get("PASSES", "1"))):
        bench.time("softmax", kernel)
