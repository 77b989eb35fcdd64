"""Without a runner, times each function alone and prints a row of a table at once."""

from __future__ import annotations

import functools

from benchplan.bench._channel import Fields
from benchplan.bench._pacing import RunBatch, median, sample_alone, warm_up
from benchplan.bench._rates import rates

_TIME_UNITS = ((1.0, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns"))


def time(series: Fields, run: RunBatch) -> float:
    first = run(0, 1).seconds
    samples = sample_alone(run, warm_up(run).calls)
    seconds = median(samples)
    spread = median([abs(sample - seconds) for sample in samples]) / (seconds or 1)
    by_unit = rates(series.get("work", {}), seconds)
    shown = "".join(f"  {rate:.4g} {unit}" for unit, rate in by_unit.items())
    _print_row(_duration(seconds), f"{spread:.1%}", _duration(first), title(series) + shown)
    if series.get("reference"):
        run(0, 1, 1)
    return seconds


def value(series: Fields, number: float, unit: str) -> None:
    _print_row(f"{number:.6g} {unit}".rstrip(), "", "", title(series))


def check(series: Fields, passed: bool, detail: str) -> None:
    remark = f": {detail}" if detail else ""
    _print_row("pass" if passed else "FAIL", "", "", title(series) + remark)


def output(series: Fields, dtype: str, shape: list[int]) -> None:
    _print_row("not judged", "", "", f"{title(series)}: {dtype} {shape}")


def title(series: Fields) -> str:
    details = ", ".join(f"{key}={text}" for key, text in series["params"].items())
    return f"{series['name']} [{details}]" if details else str(series["name"])


def _duration(seconds: float) -> str:
    size, unit = next((item for item in _TIME_UNITS if seconds >= item[0]), _TIME_UNITS[-1])
    return f"{seconds / size:.4g} {unit}"


def _print_row(*cells: str) -> None:
    _print_heading_once()
    print(_line(*cells), flush=True)


@functools.lru_cache(maxsize=None)
def _print_heading_once() -> None:
    print(_line("median", "spread", "first call", "series"))


def _line(middle: str, spread: str, first: str, name: str) -> str:
    return f"{middle:>12}  {spread:>7}  {first:>10}  {name}"
