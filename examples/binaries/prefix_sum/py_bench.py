from itertools import accumulate

from benchplan import bench

ONES = [1] * 100_000


def total() -> int:
    return list(accumulate(ONES))[-1]


bench.time("prefix_sum", total)
bench.check("total", total() == len(ONES))
