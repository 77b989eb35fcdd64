# The runner supplies benchplan.bench. docs/benchmarks.md in rules_benchplan describes it.
import math
import random

from benchplan import bench

bench.time(
    "sum",
    sum,  # The function to time.
    setup=lambda: ([random.random() for _ in range(1000)],),  # The arguments of one call.
    reference=math.fsum,  # What it should return for them.
)
