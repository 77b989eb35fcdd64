"""NVBench's JSON: the times and rates of each state, on each device."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec import Struct

from benchplan._base.errors import InputError
from benchplan._formats.format import Source
from benchplan._formats.json_tool import Item, JsonTool, has_rows_with
from benchplan._formats.samples import (
    Budget,
    as_params,
    aside,
    checked,
    measured,
    summarized,
    timed,
    to_number,
)
from benchplan._model.case import Reading
from benchplan._model.series import Series

# Each kind of measurement with its clock. The first that a state has gives its own time.
_CLOCKS = (("nv/cold", "gpu"), ("nv/cpu_only", "cpu"), ("nv/batch", "gpu"))
_STATISTICS = {
    "mean": "mean",
    "min": "p0",
    "q1": "p25",
    "median": "p50",
    "q3": "p75",
    "max": "p100",
    "stdev/absolute": "stdev",
    "stdev/relative": "cv",
}
_RATES = {"bw/item_rate": "items_per_second", "bw/global/bytes_per_second": "bytes_per_second"}
_UNITS = {"duration": "s", "item_rate": "items/s", "byte_rate": "B/s", "bytes": "B"}
# NVBench skips a state that throws, and still exits with 0. So it does under --skip-time.
_THROWN, _TOO_BRIEF = "Unexpected error", "did not meet skip_time limit"
_SAMPLE = struct.Struct("<f")


class _Value(Struct):
    name: str
    value: Any = None


class _Summary(Struct):
    tag: str
    hint: str = ""
    data: list[_Value] | None = None

    def get(self, name: str = "value") -> Any:
        return next((item.value for item in self.data or () if item.name == name), None)


class _State(Struct):
    device: int | None = None
    axis_values: list[_Value] | None = None
    summaries: list[_Summary] | None = None
    is_skipped: bool = False
    skip_reason: str = ""


class _Benchmark(Struct):
    name: str
    states: list[_State] | None = None


class _File(Struct):
    benchmarks: list[_Benchmark]


class NvBench(JsonTool[_File]):
    written_by = "--json FILE"
    expects = f"at least one benchmark, as {written_by} writes it"
    telltale_key = "benchmarks"
    layout = _File

    def sniff(self, document: dict[str, Any]) -> bool:
        return has_rows_with(document, "benchmarks", "states")

    def items(self, records: list[_File], source: Source, reading: Reading) -> Iterator[Item]:
        for record in records:
            for benchmark in record.benchmarks:
                for state in benchmark.states or ():
                    yield from _items(benchmark.name, state, source.path)


def _items(name: str, state: _State, path: Path) -> Iterator[Item]:
    axes = {axis.name: axis.value for axis in state.axis_values or ()}
    params = as_params({"Device": state.device, **axes})
    if not state.is_skipped:
        summaries = {summary.tag: summary for summary in state.summaries or ()}
        yield from _times(name, params, summaries, path)
        yield from _other_figures(name, params, summaries)
        return
    yield Series(name, params, "s", info=f"skipped: {state.skip_reason}")
    if state.skip_reason.startswith(_THROWN) and _TOO_BRIEF not in state.skip_reason:
        yield checked(name, params, state.skip_reason)


def _times(
    name: str, params: dict[str, str], summaries: dict[str, _Summary], path: Path
) -> Iterator[Series]:
    def time(series_name: str, kind: str, clock: str) -> Series:
        tags = {ours: f"{kind}/time/{clock}/{theirs}" for theirs, ours in _STATISTICS.items()}
        summary = {ours: summaries[tag].get() for ours, tag in tags.items() if tag in summaries}
        size = summaries.get(f"{kind}/sample_size")
        return summarized(series_name, params, "s", summary, size and size.get())

    clocks = [(kind, clock) for kind, clock in _CLOCKS if f"{kind}/time/{clock}/mean" in summaries]
    if not clocks:
        yield Series(name, params, "s", problem="the state has no time, and was not skipped")
        return
    kind, clock = clocks[0]
    samples = _samples(summaries.get(f"nv/json/bin:{kind}/sample_times"), path)
    yield timed(name, params, "s", samples) if samples else time(name, kind, clock)
    if _CLOCKS[-1] in clocks[1:]:
        yield time(f"{name} batch_time", *_CLOCKS[-1])
    if "nv/cold/time/cpu/mean" in summaries:
        yield aside(time(f"{name} cpu_time", "nv/cold", "cpu"))


def _other_figures(
    name: str, params: dict[str, str], summaries: dict[str, _Summary]
) -> Iterator[Series]:
    """Yields the rates, which only restate the time, and the summaries that a benchmark adds."""
    for tag, summary in summaries.items():
        quantity = _RATES.get(tag.split("/", 2)[-1]) if tag.startswith("nv/") else tag
        if quantity and to_number(summary.get()) is not None:
            unit = _UNITS.get(summary.hint, "")
            yield aside(measured(f"{name} {quantity}", params, unit, [summary.get()]))


def _samples(summary: _Summary | None, document: Path) -> list[float]:
    """Returns what --jsonbin wrote into a folder beside the document, if that is still there."""
    if summary is None:
        return []
    # Older releases record the path from their own working folder.
    folder_and_file = PurePosixPath("/", str(summary.get("filename"))).parts[1:][-2:]
    path = document.parent.joinpath(*folder_and_file)
    if not os.path.isfile(path):
        return []
    count, rest = divmod(path.stat().st_size, _SAMPLE.size)
    if rest or count != to_number(summary.get("size")):
        message = f"not the {summary.get('size')!s:.40} samples that {document.name} speaks of"
        raise InputError.at(path, None, f"{message}; write both again with --jsonbin")
    Budget(path).spend("samples", count, None)
    return [sample for (sample,) in _SAMPLE.iter_unpack(path.read_bytes())]


FORMAT = NvBench()
