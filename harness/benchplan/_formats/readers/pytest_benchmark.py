"""pytest-benchmark's JSON: one series of seconds for each test."""

from __future__ import annotations

from typing import Any

from benchplan._formats.benchmark_list import BenchmarkList, has_benchmarks, has_statistics
from benchplan._formats.format import Source
from benchplan._formats.samples import summarized, timed, to_number
from benchplan._model.case import Reading
from benchplan._model.series import Measurements, Series

_STATISTICS = {
    "mean": "mean",
    "min": "p0",
    "q1": "p25",
    "median": "p50",
    "q3": "p75",
    "max": "p100",
    "stddev": "stdev",
}


class PytestBenchmark(BenchmarkList):
    written_by = "--benchmark-json=FILE"

    def sniff(self, document: dict[str, Any]) -> bool:
        return has_benchmarks(document) and has_statistics(document)

    def read(self, source: Source, reading: Reading) -> Measurements:
        return Measurements([_series(row) for row in self.benchmarks(source)])


def _series(row: dict[str, Any]) -> Series:
    # The name holds the test's parameter ids; `params` may hold addresses, which never match.
    name = row["name"]
    module = str(row.get("fullname") or "").removesuffix(name).removesuffix("::")
    params = {"module": module} if module else {}
    stats = row["stats"] if isinstance(row.get("stats"), dict) else {}
    if isinstance(stats.get("data"), list) and stats["data"]:
        return timed(name, params, "s", stats["data"])
    summary = {ours: stats[theirs] for theirs, ours in _STATISTICS.items() if theirs in stats}
    series = summarized(name, params, "s", summary)
    series.num_runs = int(to_number(stats.get("rounds")) or 0)
    return series


FORMAT = PytestBenchmark()
