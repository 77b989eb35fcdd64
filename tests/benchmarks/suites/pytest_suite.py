"""A pytest-benchmark suite that knows nothing of benchplan. It has SIZE benchmarks.

Each repeats its work 10 times in a call, and the one that SLOWER names 11 times.
"""

from __future__ import annotations

import json
import os
import random
from collections import Counter
from collections.abc import Callable
from typing import Any

import pytest

KINDS: dict[str, Callable[[list[int]], object]] = {
    "sort": sorted,
    "count": Counter,
    "encode": json.dumps,
    "square": lambda numbers: [n * n for n in numbers],
}
# From 16 to 80 in a suite of any size, so that a larger one has more calls, not longer ones.
STEPS = int(os.environ["SIZE"]) // len(KINDS) - 1
LENGTHS = [16 + 64 * step // STEPS for step in range(STEPS + 1)]


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("kind", KINDS)
def test(benchmark: Any, kind: str, length: int) -> None:
    work, numbers = KINDS[kind], random.Random(0).sample(range(10**6), length)
    repeats = 11 if benchmark.name == os.environ["SLOWER"] else 10

    def repeated() -> object:
        for _ in range(repeats):
            result = work(numbers)
        return result

    assert benchmark(repeated) == work(numbers)
