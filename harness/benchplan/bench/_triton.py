"""Has `triton.testing.do_bench` take turns, in short runs of Triton's own timing.

So the clock, the flushing of the cache and the statistics stay Triton's, on whatever device.
"""

from __future__ import annotations

import functools
import inspect
import sys
import time
from collections import Counter
from typing import Any, Callable

from benchplan import bench
from benchplan.bench import _adapting, _channel
from benchplan.bench._calls import Calls
from benchplan.bench._pacing import Batch, median

# One turn gets this share of the `warmup` and `rep` that the script asks for.
_TURN_SHARE = 0.03
# Their autotuners call `do_bench` too, and must get its own answer at once.
_TUNERS = ("triton", "torch")
_MILLISECOND = 1e-3


def adapt(testing: Any, mode: str) -> None:
    if mode:
        adapter = _Adapter(mode == _adapting.PROFILE)
        testing.do_bench = adapter.do_bench(testing.do_bench)
        testing.Mark._run = adapter.run_report(testing.Mark._run)


class _Adapter:
    def __init__(self, profiling: bool) -> None:
        self._profiling = profiling
        # The line and the axes that a `perf_report` is at.
        self._point: tuple[str, dict[str, object]] | None = None
        self._seen: Counter[str] = Counter()
        self._timing = False

    def run_report(self, original: Callable[..., object]) -> Callable[..., object]:
        def run(mark: Any, report: Any, *args: Any, **kwargs: Any) -> object:
            function = mark.fn

            def at_point(**given: Any) -> object:
                place = [value is given[report.line_arg] for value in report.line_vals].index(True)
                axes = {name: given[name] for name in report.x_names}
                self._point = str(report.line_names[place]), {**axes, "plot": report.plot_name}
                try:
                    return function(**given)
                finally:
                    self._point = None

            mark.fn = at_point
            try:
                return original(mark, report, *args, **kwargs)
            finally:
                mark.fn = function

        return run

    def do_bench(self, original: Callable[..., Any]) -> Callable[..., object]:
        @functools.wraps(original)
        def do_bench(*args: Any, **kwargs: Any) -> object:
            caller = sys._getframe(1)
            if self._timing or caller.f_globals.get("__name__", "").partition(".")[0] in _TUNERS:
                return original(*args, **kwargs)
            bound = inspect.signature(original).bind(*args, **kwargs)
            bound.apply_defaults()
            self._timing = True
            try:
                return self._time(self._series(caller.f_code.co_name), original, bound.arguments)
            finally:
                self._timing = False

        return do_bench

    def _series(self, caller: str) -> _channel.Fields:
        name, params = self._point or ("do_bench", {"caller": caller})
        key = repr((name, params))
        self._seen[key] += 1
        again = {"occurrence": self._seen[key]} if self._seen[key] > 1 else {}
        return bench._series(name, {**params, **again})

    def _time(
        self, series: _channel.Fields, original: Callable[..., Any], asked: dict[str, Any]
    ) -> object:
        short = {**asked, **{key: asked[key] * _TURN_SHARE for key in ("warmup", "rep")}}
        if self._profiling:  # Both sides must make the same calls, which Triton's would not.
            bench._serve(series, Calls(asked["fn"], adapted=True).run)
            return original(**short)
        results = []

        def run(untimed: int, timed: int) -> Batch:
            started = time.perf_counter()
            results.append(original(**short))
            figures = results[-1] if isinstance(results[-1], list) else [results[-1]]
            return Batch(median(figures) * _MILLISECOND, time.perf_counter() - started)

        asked["fn"]()  # It may compile, which must not use up the time for turns.
        bench._serve(series, run, self_timed=True)
        if not isinstance(results[0], list):
            return median(results)
        if asked.get("quantiles") is None:
            return [figure for result in results for figure in result]
        return [median(list(figures)) for figures in zip(*results)]
