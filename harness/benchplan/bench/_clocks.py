"""Times calls of one function, waiting for whichever asynchronous device it uses.

No framework is imported: one that the script has not imported cannot be in use.
"""

from __future__ import annotations

import functools
import os
import sys
from time import perf_counter
from typing import Any, Callable, Iterable, Tuple

from benchplan.bench import _cuda

Function = Callable[[], object]
Arguments = Tuple[Any, ...]

# Set under `benchplan explain`, where our flush would be most of a small kernel's profile.
PROFILED_VARIABLE = "BENCHPLAN_PROFILED"
# Has a line for each name that the other side times without a device's clock.
HOST_CLOCK_VARIABLE = "BENCHPLAN_HOST_CLOCK"


class Stopwatch:
    """Each method returns seconds, and the last call's result.

    A `plain` function takes no arguments, and only its first result is wanted.
    """

    def __init__(
        self, function: Callable[..., object], sync: Function | None, plain: bool, name: str
    ) -> None:
        host_timed = os.environ.get(HOST_CLOCK_VARIABLE, "").splitlines()
        self._host_only = PROFILED_VARIABLE in os.environ or name in host_timed
        self._function = function
        self._sync = sync
        self.plain = plain
        self._torch: Any = None
        self._cuda: _cuda.Clock | None = None

    def first_call(self, arguments: Arguments) -> tuple[float, object]:
        """Times it on the host, as it may compile. Only afterwards is its device known."""
        _wait(self._sync or _torch_sync())
        started = perf_counter()
        result = self._function(*arguments)
        if self._sync is None:
            self._choose_device(result)
        _wait(self._sync)
        return perf_counter() - started, result

    def start_batch(self) -> _cuda.Clock | None:
        """Returns the CUDA clock that will time it, if one does."""
        self._cuda = _cuda.Clock(self._torch) if self._torch else None
        return self._cuda

    def time(self, calls: Iterable[Arguments]) -> tuple[float, object]:
        return self._on_cuda(self._cuda, calls) if self._cuda else self._on_host(calls)

    def _choose_device(self, result: object) -> None:
        jax, function = sys.modules.get("jax"), self._function
        if jax and any(hasattr(x, "block_until_ready") for x in jax.tree_util.tree_leaves(result)):
            jax.block_until_ready(result)
            self._function = lambda *arguments: jax.block_until_ready(function(*arguments))
            return
        self._sync = _torch_sync()
        torch = sys.modules.get("torch")
        if _in_use("cuda") and _cuda.devices_in_use(torch) and not self._host_only:
            self._torch = torch

    def _on_host(self, calls: Iterable[Arguments]) -> tuple[float, object]:
        function, sync, result = self._function, self._sync, None
        if not self.plain and (jax := sys.modules.get("jax")):
            calls = jax.block_until_ready(list(calls))  # Set-up may still be running.
        _wait(sync)
        started = perf_counter()
        if self.plain:
            for _ in calls:
                function()
        else:
            for arguments in calls:
                result = function(*arguments)
        _wait(sync)
        return perf_counter() - started, result

    def _on_cuda(self, clock: _cuda.Clock, calls: Iterable[Arguments]) -> tuple[float, object]:
        total, result = 0.0, None
        for arguments in calls:
            result = None  # The next call may have its memory.
            seconds, result = clock.time(self._function, arguments)
            total += seconds
        return total, result


def _wait(sync: Function | None) -> None:
    if sync is not None:
        sync()


def _in_use(device_type: str) -> Any:
    """Returns PyTorch's module for that type of device, if the script has touched one."""
    module = getattr(sys.modules.get("torch"), device_type, None)
    is_initialized = getattr(module, "is_initialized", None)
    return module if is_initialized and is_initialized() else None


def _torch_sync() -> Function | None:
    if _in_use("cuda"):
        return functools.partial(_cuda.synchronize, sys.modules["torch"])
    xpu = _in_use("xpu")
    return xpu.synchronize if xpu else None
