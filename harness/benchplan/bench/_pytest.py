"""Has the runner time a pytest-benchmark suite, and turns its failed tests into checks.

The plugin keeps its options, markers, hooks and report. Only how its fixture samples is replaced.
PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import contextlib
import functools
import gc
import json
import os
import sys
import time
from pathlib import Path
from typing import Any, Callable, Iterator

import pytest
from _pytest.assertion import rewrite
from _pytest.runner import CallInfo, runtestprotocol

from benchplan import bench
from benchplan.bench import _adapting, _channel, _clocks
from benchplan.bench._calls import Calls
from benchplan.bench._pacing import Batch

_TAKES_TURNS = bool(os.environ.get(_adapting.MODE_VARIABLE))
# The `benchmark` fixture of each test that has just called `pedantic`.
_pedantic: list[Any] = []
_failed: set[str] = set()


def _series(fixture: Any) -> _channel.Fields:
    """Returns the name and parameter that the reader gives the plugin's own record."""
    module = fixture.fullname[: -len(f"::{fixture.name}")]
    return bench._series(fixture.name, {"module": module} if module else {})


def _time_calls(fixture: Any, function: Callable[..., object], /, *args: Any, **kwargs: Any) -> Any:
    if fixture.enabled:
        call = functools.partial(function, *args, **kwargs)
        run: Any = Calls(call, _wait_for_device, adapted=True).run
        if fixture._timer is not time.perf_counter:
            run = functools.partial(_on_own_timer, fixture._make_runner(function, args, kwargs))
        with _collection(fixture._disable_gc):
            seconds = bench._serve(_series(fixture), run)
        fixture._make_stats(1).update(seconds)
    return function(*args, **kwargs)


def _wait_for_device() -> None:
    """Given a `sync`, the clock stays the host's, as the tool's is."""
    if sync := _clocks._torch_sync():
        sync()


def _on_own_timer(runner: Callable[[range], float], untimed: int, timed: int) -> Batch:
    lead = runner(range(untimed)) if untimed else 0.0
    started = time.perf_counter()
    return Batch(runner(range(timed)), time.perf_counter() - started, lead)


@contextlib.contextmanager
def _collection(disabled: bool) -> Iterator[None]:
    was_enabled = gc.isenabled()
    if disabled:
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _noting(pedantic: Callable[..., object]) -> Callable[..., object]:
    def noted(fixture: Any, /, *args: Any, **kwargs: Any) -> object:
        result = pedantic(fixture, *args, **kwargs)
        if fixture.enabled:
            _pedantic.append(fixture)
        return result

    return noted


def _rewritten_once(rewrite_module: Callable[..., Any]) -> Callable[..., Any]:
    """pytest compiles tests and plugins by itself. The first result serves only to store them."""

    def rewritten(path: Any, config: Any) -> Any:
        if not sys.dont_write_bytecode:
            return rewrite_module(path, config)
        with open(path, "rb") as stream:
            how = rewrite.__file__, pytest.__version__, config.getini("enable_assertion_pass_hook")
            key = stream.read(), str(path), how
        return None, _adapting.compiled_once(key, lambda: rewrite_module(path, config)[1])

    return rewritten


def pytest_addoption() -> None:
    """It is the first hook, and runs before any other plugin is loaded."""
    rewrite._rewrite_test = _rewritten_once(rewrite._rewrite_test)
    with contextlib.suppress(FileNotFoundError):
        open(os.path.join(os.environ[_channel.VARIABLE], _adapting.HELD)).close()


def pytest_configure(config: Any) -> None:
    plugin: Any = sys.modules.get("pytest_benchmark.plugin")
    if _TAKES_TURNS and plugin:
        plugin.get_cpu_info = dict  # It takes a second, in every launch.
        fixture = plugin.BenchmarkFixture
        fixture._raw, fixture._raw_pedantic = _time_calls, _noting(fixture._raw_pedantic)
        # A side that stopped at a failure would lack series, and the verdict is ours to give.
        config.option.maxfail = 0
        config.option.benchmark_compare_fail = None
        config.option.benchmark_autosave = config.option.benchmark_save = None
        config.option.randomly_seed = 0  # pytest-randomly must give both sides one order.


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[Any]) -> None:
    folder = Path(os.environ[_channel.VARIABLE])
    with contextlib.suppress(FileNotFoundError):
        wanted = set(json.loads((folder / _adapting.WANTED).read_bytes()))
        if any(item.nodeid not in wanted for item in items):
            (folder / _adapting.LEFT_OUT).touch()
        items[:] = [item for item in items if item.nodeid in wanted]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: Any, nextitem: Any) -> bool | None:
    """`pedantic` fixes the number of calls, which may use up their input. So it is left as it is,
    and gets further samples by running the whole test again, with new fixtures.
    """
    if not (_TAKES_TURNS and "benchmark" in getattr(item, "fixturenames", ())):
        return None
    place = {"nodeid": item.nodeid, "location": item.location}
    item.ihook.pytest_runtest_logstart(**place)
    if fixture := _run_test(item, log=True):
        bench._serve(_series(fixture), _Reruns(item, fixture).run, self_timed=True)
    finish = functools.partial(item.session._setupstate.teardown_exact, nextitem)
    if (call := CallInfo.from_call(finish, "teardown")).excinfo:
        item.ihook.pytest_runtest_logreport(report=pytest.TestReport.from_item_and_call(item, call))
    item.ihook.pytest_runtest_logfinish(**place)
    return True


def _run_test(item: Any, log: bool) -> Any:
    """Returns its fixture if it was pedantic, unless it fails only on being run again."""
    _pedantic.clear()
    reports = runtestprotocol(item, log, nextitem=item.parent)  # Wider fixtures stay set up.
    is_sound = item.nodeid in _failed or not any(report.failed for report in reports)
    return _pedantic[0] if _pedantic and is_sound else None


class _Reruns:
    """The first sample is that of the run already made. It stands for a test that passes once."""

    def __init__(self, item: Any, fixture: Any) -> None:
        self._item, self._first = item, fixture.stats.stats.median
        self._first_wall = fixture.stats.stats.total * fixture.stats.iterations
        self._started, self._repeatable = False, True

    def run(self, untimed: int, timed: int) -> Batch:
        if not self._started:
            self._started = True
            return Batch(self._first, self._first_wall)
        started = time.perf_counter()
        seconds = [self._sample() for _ in range(untimed + timed)]
        return Batch(sum(seconds[untimed:]), time.perf_counter() - started)

    def _sample(self) -> float:
        records = self._item.config._benchmarksession.benchmarks
        count = len(records)
        fixture = _run_test(self._item, log=False) if self._repeatable else None
        self._repeatable = fixture is not None
        del records[count:]
        return float(fixture.stats.stats.median if fixture else self._first)


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed:
        crash = getattr(report.longrepr, "reprcrash", None)
        lines = (crash.message if crash else report.longreprtext).strip().splitlines()
        bench.check(report.nodeid, False, detail=lines[0] if lines else "")
        _failed.add(report.nodeid)


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session: Any) -> None:
    """The checks say what failed. Any other exit code than 0 would read as a crash."""
    if _failed and session.exitstatus == pytest.ExitCode.TESTS_FAILED:
        session.exitstatus = pytest.ExitCode.OK
    if _TAKES_TURNS:
        gc.freeze()  # pytest and Python would search every object for garbage, several times.
