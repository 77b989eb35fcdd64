"""Google Benchmark's JSON: one series of real time for each benchmark."""

from __future__ import annotations

from typing import Any

from benchplan._formats.benchmark_list import BenchmarkList, has_benchmarks, has_statistics
from benchplan._formats.format import Source
from benchplan._formats.samples import summarized, timed, to_number
from benchplan._model.case import Reading
from benchplan._model.series import Measurements, Series

_AGGREGATES = {"mean": "mean", "median": "p50", "stddev": "stdev", "cv": "cv"}
# Fits over a whole family, which have no time of their own.
_COMPLEXITY = ("BigO", "RMS")


class GoogleBenchmark(BenchmarkList):
    written_by = "--benchmark_out=FILE"

    def sniff(self, document: dict[str, Any]) -> bool:
        return has_benchmarks(document) and not has_statistics(document)

    def read(self, source: Source, reading: Reading) -> Measurements:
        runs: dict[tuple[str, ...], list[dict[str, Any]]] = {}
        for row in self.benchmarks(source):
            if row.get("aggregate_name") not in _COMPLEXITY:
                # Two registrations may share a name.
                place = (str(row.get(key)) for key in ("family_index", "per_family_instance_index"))
                runs.setdefault((str(row.get("run_name") or row["name"]), *place), []).append(row)
        return Measurements([_series(key[0], rows) for key, rows in runs.items()])


def _series(name: str, rows: list[dict[str, Any]]) -> Series:
    units = sorted({str(row.get("time_unit", "ns")) for row in rows})
    unit = units[0]
    for row in rows:
        if row.get("error_occurred"):
            return Series(name, {}, unit, problem=f"error: {row.get('error_message', 'unknown')}")
    if len(units) > 1:
        return Series(name, {}, unit, problem=f"the unit changes between {' and '.join(units)}")
    measured = [row for row in rows if not row.get("skipped")]
    if not measured:
        return Series(name, {}, unit, info=f"skipped: {rows[0].get('skip_message', '')}")
    repetitions = [row for row in measured if row.get("run_type") != "aggregate"]
    if repetitions:
        return timed(name, {}, unit, [row.get("real_time") for row in repetitions])
    times = {str(row.get("aggregate_name")): row.get("real_time") for row in measured}
    summary = {ours: times[theirs] for theirs, ours in _AGGREGATES.items() if theirs in times}
    series = summarized(name, {}, unit, summary)
    series.num_runs = int(to_number(rows[0].get("repetitions")) or 0)
    return series


FORMAT = GoogleBenchmark()
