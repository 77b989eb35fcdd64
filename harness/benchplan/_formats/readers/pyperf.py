"""pyperf's JSON: for each benchmark, the values of all its runs without their warm-ups."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from benchplan._formats.format import Source
from benchplan._formats.json_tool import Item, JsonTool, has_rows_with
from benchplan._formats.samples import timed
from benchplan._model.case import Reading
from benchplan._model.series import Series

_UNITS = {"second": "s", "byte": "B", "integer": ""}


class _Metadata(Struct):
    """What all the benchmarks of a file share is stored once, for the file."""

    name: str = ""
    unit: str = ""


class _Run(Struct):
    values: list[Any] = []


class _Benchmark(Struct):
    runs: list[_Run]
    metadata: _Metadata | None = None


class _File(Struct):
    benchmarks: list[_Benchmark]
    metadata: _Metadata | None = None


class Pyperf(JsonTool[_File]):
    written_by = "--output FILE"
    expects = f"at least one benchmark, as {written_by} writes it"
    telltale_key = "benchmarks"
    layout = _File

    def sniff(self, document: dict[str, Any]) -> bool:
        return "version" in document and has_rows_with(document, "benchmarks", "runs")

    def items(self, records: list[_File], source: Source, reading: Reading) -> Iterator[Item]:
        for record in records:
            for benchmark in record.benchmarks:
                yield _series(benchmark, record.metadata or _Metadata())


def _series(benchmark: _Benchmark, shared: _Metadata) -> Series:
    own = benchmark.metadata or shared
    name, unit = own.name or shared.name, own.unit or shared.unit or "second"
    unit = _UNITS.get(unit, unit)
    values = [value for run in benchmark.runs for value in run.values]
    if not name:
        return Series("benchmark", {}, unit, problem="its metadata has no `name`")
    if not values:
        return Series(name, {}, unit, problem="it was only calibrated, and has no values")
    return timed(name, {}, unit, values)


FORMAT = Pyperf()
