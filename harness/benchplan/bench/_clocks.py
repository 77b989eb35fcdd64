"""Times calls of one function, waiting for whichever asynchronous device it uses.

No framework is imported: one that the script has not imported cannot be in use.
"""

from __future__ import annotations

import functools
import itertools
import sys
from time import perf_counter
from typing import Any, Callable

from benchplan.bench._pacing import Batch

Function = Callable[[], object]

# Several times the largest L2 cache.
_FLUSH_BYTES = 256 * 2**20


class Stopwatch:
    def __init__(self, function: Function, sync: Function | None) -> None:
        self._function = function
        self._sync = sync
        self._torch: Any = None
        self._called = False

    def run(self, untimed: int, timed: int) -> Batch:
        if not self._called:
            return self._first_call()
        for _ in range(untimed):
            self._function()
        started = perf_counter()
        seconds = self._on_cuda(timed) if self._torch else self._on_host(timed)
        return Batch(seconds, perf_counter() - started)

    def _first_call(self) -> Batch:
        """Times it on the host, as it may compile. Only afterwards is its device known."""
        self._called = True
        _wait(self._sync or _torch_sync())
        started = perf_counter()
        result = self._function()
        if self._sync is None:
            self._choose_device(result)
        _wait(self._sync)
        seconds = perf_counter() - started
        return Batch(seconds, seconds)

    def _choose_device(self, result: object) -> None:
        jax, function = sys.modules.get("jax"), self._function
        if jax and any(hasattr(x, "block_until_ready") for x in jax.tree_util.tree_leaves(result)):
            jax.block_until_ready(result)
            self._function = lambda: jax.block_until_ready(function())
            return
        self._sync = _torch_sync()
        if _in_use("cuda"):
            self._torch = sys.modules["torch"]

    def _on_host(self, calls: int) -> float:
        function, sync = self._function, self._sync
        _wait(sync)
        started = perf_counter()
        for _ in itertools.repeat(None, calls):
            function()
        _wait(sync)
        return perf_counter() - started

    def _on_cuda(self, calls: int) -> float:
        """Each call starts with a cold L2 cache. Flushing it also hides the call's launch."""
        cuda = self._torch.cuda
        flush = _flush_buffer(self._torch, cuda.current_device())
        events = [[cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(calls)]
        for start, end in events:
            flush.zero_()
            start.record()
            self._function()
            end.record()
        cuda.synchronize()
        milliseconds: float = sum(start.elapsed_time(end) for start, end in events)
        return milliseconds / 1000


def _wait(sync: Function | None) -> None:
    if sync is not None:
        sync()


def _in_use(device_type: str) -> Any:
    """Returns PyTorch's module for that type of device, if the script has touched one."""
    module = getattr(sys.modules.get("torch"), device_type, None)
    is_initialized = getattr(module, "is_initialized", None)
    return module if is_initialized and is_initialized() else None


def _torch_sync() -> Function | None:
    module = _in_use("cuda") or _in_use("xpu")
    return module.synchronize if module else None


@functools.lru_cache(maxsize=None)
def _flush_buffer(torch: Any, device: int) -> Any:
    return torch.empty(_FLUSH_BYTES, dtype=torch.int8, device=f"cuda:{device}")
