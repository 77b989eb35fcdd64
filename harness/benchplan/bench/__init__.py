"""Times kernels for a plan's `format: bench`. Run by hand, the same script prints a table.

    from benchplan import bench

    bench.time("softmax", softmax, setup=lambda: (randn(n),), reference=slow_softmax)
    bench.output("indices", topk(x), params={"n": n}, reference=slow_topk(x))
    bench.value("allocations", count, unit="count", better="lower")
    bench.check("deterministic", first == second)

This package runs inside the workload, so it needs only the standard library of Python 3.8.
docs/benchmarks.md describes it.
"""

from __future__ import annotations

import math as _math
import os as _os
from typing import TYPE_CHECKING as _TYPE_CHECKING

from benchplan.bench import _by_hand, _calls, _channel, _profiling

if _TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from benchplan.bench._clocks import Arguments
    from benchplan.bench._pacing import RunBatch

__all__ = ["check", "output", "time", "value"]

_LONGEST_DETAIL = 1000


def time(
    name: str,
    function: Callable[..., object],
    *,
    setup: Callable[[], Arguments | None] | None = None,
    reference: Callable[..., object] | None = None,
    params: Mapping[str, object] | None = None,
    flops: float | None = None,
    bytes: float | None = None,
    items: float | None = None,
    sync: Callable[[], object] | None = None,
) -> float:
    """Times `function`, and returns the median seconds of one call.

    Args:
        name: With `params`, it identifies the series.
        function: It is called many times, and at least once. Under JAX, it must return its result.
        setup: Returns the arguments of one call, as a tuple. It runs outside the clock.
        reference: Returns what `function` should, from its own copy of the arguments. What some
            of the timed calls return is then judged, as an output of this name.
        flops: The work of one call, from which a rate is shown. So are `bytes` and `items`.
        sync: Waits for an asynchronous device. PyTorch's and JAX's are waited for without it.

    Raises:
        TypeError: `function` cannot be called.
        ValueError: `name` is empty, the work is not a number above 0 or, by hand, the calls
            measure nothing. The runner ends the script for that.
    """
    if not callable(function):
        raise TypeError(f"bench.time({name!r}, ...) needs a function, such as `lambda: kernel(x)`")
    for option, given in (("setup", setup), ("reference", reference)):
        if not (given is None or callable(given)):
            raise TypeError(f"`{option}` of {name!r} must be a function, not {given!r:.80}")
    work = {
        kind: _number(kind, amount)
        for kind, amount in (("flops", flops), ("bytes", bytes), ("items", items))
        if amount is not None
    }
    if any(amount <= 0 for amount in work.values()):
        raise ValueError(f"the work of {name!r} must be above 0, not {work}")
    series, checker = _series(name, params), None
    if reference is not None:
        from benchplan.bench._outputs import Checker

        checker = Checker(series, reference)
    calls = _calls.Calls(function, sync, setup, checker, name=name)
    with _channel.refusing_mistakes(f"{_by_hand.title(series)}: "):
        return _serve(series, calls.run, work=work, reference=checker is not None)


def value(
    name: str,
    value: float,
    *,
    params: Mapping[str, object] | None = None,
    unit: str = "",
    better: str | None = None,
) -> None:
    """Records a number that the script measured itself. Each call adds a sample.

    Args:
        better: `lower` or `higher`. Without it, the unit and the name decide.

    Raises:
        ValueError: `value` is not a finite number, or `better` is another word.
    """
    if better not in (None, "lower", "higher"):
        raise ValueError(f"`better` of {name!r} must be 'lower' or 'higher', not {better!r}")
    series, number = _series(name, params), _number(name, value)
    if _channel.VARIABLE in _os.environ:
        _channel.send("value", **series, value=number, unit=unit, better=better or "")
    else:
        _by_hand.value(series, number, unit)


def output(
    name: str,
    array: object,
    *,
    params: Mapping[str, object] | None = None,
    reference: object = None,
) -> None:
    """Has the runner judge an array of NumPy, PyTorch or JAX, on any device. It is written at once.

    Args:
        name: With `params`, it identifies the output.
        reference: What it should be, in its own dtype or a wider one. Without it, the output is
            held against the golden or the control.

    Raises:
        TypeError: `array` or `reference` is not one array of numbers.
        ValueError: By hand, the two share memory. The runner ends the script for that.
    """
    from benchplan.bench import _outputs

    with _channel.refusing_mistakes(""):
        _outputs.record(_series(name, params), array, reference)


def check(
    name: str, passed: object, *, params: Mapping[str, object] | None = None, detail: str = ""
) -> None:
    """Records a pass or a failure. A failure fails the case, and the script goes on.

    Args:
        passed: True or false, which an array of one element may be too.
        detail: Shown with the check, such as why it failed.

    Raises:
        TypeError: `passed` is anything else. A function or a list would always be true.
    """
    series = _series(name, params)
    truth = passed.item() if hasattr(passed, "item") and _is_single(passed) else passed
    if not isinstance(truth, bool):
        raise TypeError(f"bench.check({name!r}, ...) needs True or False, not {passed!r:.80}")
    detail = str(detail)[:_LONGEST_DETAIL]
    if _channel.VARIABLE in _os.environ:
        _channel.send("check", **series, passed=truth, detail=detail)
    else:
        _by_hand.check(series, truth, detail)


def _serve(series: _channel.Fields, run: RunBatch, **request: object) -> float:
    """Has one series timed, by the runner or by hand. Adapters of other tools start here."""
    if _channel.VARIABLE in _os.environ:
        return _channel.time({**series, **request}, _profiling.profiled(series, run))
    return _by_hand.time({**series, **request}, run)


def _is_single(array: object) -> bool:
    return all(size == 1 for size in getattr(array, "shape", ()))


def _series(name: str, params: Mapping[str, object] | None) -> _channel.Fields:
    if not isinstance(name, str) or not name.strip():
        raise ValueError(f"the first argument must be the name of a series, not {name!r}")
    return {"name": name, "params": {str(key): str(item) for key, item in (params or {}).items()}}


def _number(what: str, given: float) -> float:
    number = float(given)
    if not _math.isfinite(number):
        raise ValueError(f"{what} must be a finite number, not {given!r}")
    return number
