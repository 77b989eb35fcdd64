"""SERIES times a call of about 100 ns. With SETUP, every second one gets a new list each call."""

import os

from benchplan import bench

NUMBERS = [1, 2, 3]


def kernel(numbers: list[int]) -> int:
    return sum(numbers) + max(numbers)


for number in range(int(os.environ["SERIES"])):
    if "SETUP" in os.environ and number % 2:
        bench.time("sum", kernel, setup=lambda: (NUMBERS.copy(),), params={"n": number})
    else:
        bench.time("sum", lambda: kernel(NUMBERS), params={"n": number})
