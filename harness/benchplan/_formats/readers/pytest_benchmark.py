"""pytest-benchmark's JSON: one series of seconds for each test."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from benchplan._formats.format import Source
from benchplan._formats.json_tool import Item, JsonTool, has_rows_with
from benchplan._formats.samples import summarized, timed
from benchplan._model.case import Reading
from benchplan._model.series import Series

_STATISTICS = {
    "mean": "mean",
    "min": "p0",
    "q1": "p25",
    "median": "p50",
    "q3": "p75",
    "max": "p100",
    "stddev": "stdev",
}


class _Test(Struct):
    name: str
    fullname: str | None = None
    stats: dict[str, Any] | None = None


class _File(Struct):
    benchmarks: list[_Test]


class PytestBenchmark(JsonTool[_File]):
    written_by = "--benchmark-json=FILE"
    expects = f"at least one benchmark, as {written_by} writes it"
    telltale_key = "benchmarks"
    layout = _File
    driver = "pytest"

    def sniff(self, document: dict[str, Any]) -> bool:
        return has_rows_with(document, "benchmarks", "stats")

    def items(self, records: list[_File], source: Source, reading: Reading) -> Iterator[Item]:
        return (_series(test) for record in records for test in record.benchmarks)


def _series(test: _Test) -> Series:
    # The name holds the test's parameter ids; `params` may hold addresses, which never match.
    module = (test.fullname or "").removesuffix(test.name).removesuffix("::")
    params = {"module": module} if module else {}
    stats = test.stats or {}
    if isinstance(stats.get("data"), list) and stats["data"]:
        return timed(test.name, params, "s", stats["data"])
    summary = {ours: stats[theirs] for theirs, ours in _STATISTICS.items() if theirs in stats}
    return summarized(test.name, params, "s", summary, stats.get("rounds"))


FORMAT = PytestBenchmark()
