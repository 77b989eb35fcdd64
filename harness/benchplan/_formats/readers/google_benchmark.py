"""Google Benchmark's JSON: for each benchmark its real time, its CPU time and its counters."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._formats.format import Source
from benchplan._formats.json_tool import Item, JsonTool, has_rows_with
from benchplan._formats.samples import (
    aside,
    directed,
    is_asked_for,
    measured,
    secondary,
    summarized,
    timed,
    to_number,
)
from benchplan._model.case import Reading
from benchplan._model.direction import is_speed
from benchplan._model.matching import matches
from benchplan._model.series import Series
from benchplan._model.units import conversion, is_time

Row = dict[str, Any]

_AGGREGATES = {
    "mean": "mean",
    "median": "p50",
    "stddev": "stdev",
    "cv": "cv",
    "min": "p0",
    "max": "p100",
}
# Fits over a whole family, which have no time of their own.
_COMPLEXITY = ("BigO", "RMS")
# Any other number in a row is a counter.
_OWN_KEYS = (
    *("family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads"),
    *("iterations", "real_time", "cpu_time", "name", "run_name", "label"),
)
_UNITS = {
    "bytes_per_second": "B/s",
    "items_per_second": "items/s",
    **dict.fromkeys(("max_bytes_used", "total_allocated_bytes", "net_heap_growth"), "B"),
}
_MEMORY_COSTS = ("allocs_per_iter", "max_bytes_used")
# With these in its name, a benchmark says that the CPU's time is not its measure.
_OTHER_CLOCKS = {"real_time", "manual_time"}


class _File(Struct):
    benchmarks: list[Row]


class GoogleBenchmark(JsonTool[_File]):
    written_by = "--benchmark_out=FILE"
    expects = f"at least one benchmark, as {written_by} writes it"
    telltale_key = "benchmarks"
    layout = _File
    driver = "flags"

    def sniff(self, document: dict[str, Any]) -> bool:
        return has_rows_with(document, "benchmarks", "real_time", "run_type")

    def items(self, records: list[_File], source: Source, reading: Reading) -> Iterator[Item]:
        for record in records:
            for (name, *_), rows in _runs(record, source).items():
                time = _real_time(name, rows)
                yield time
                if time.typical or time.values:
                    ran = [row for row in rows if not row.get("skipped")]
                    yield from _other_figures(time, ran, reading)


def _runs(file: _File, source: Source) -> dict[tuple[str, ...], list[Row]]:
    runs: dict[tuple[str, ...], list[Row]] = {}
    for row in file.benchmarks:
        if not isinstance(row.get("name"), str):
            message = f"a benchmark has no `name`; write the file with {GoogleBenchmark.written_by}"
            raise InputError.at(source.path, 1, message)
        if _aggregate(row) not in _COMPLEXITY:
            name = row.get("run_name") or row["name"].removesuffix(f"_{_aggregate(row)}")
            # Two registrations may share a name.
            place = (str(row.get(key)) for key in ("family_index", "per_family_instance_index"))
            runs.setdefault((str(name), *place), []).append(row)
    return runs


def _aggregate(row: Row) -> str | None:
    """Returns None for a repetition. Early releases tell the aggregate only by the row's name."""
    if row.get("run_type") != "aggregate":
        return None
    suffix = row["name"].rpartition("_")[2]
    known = suffix in _AGGREGATES or suffix in _COMPLEXITY
    return str(row.get("aggregate_name") or (suffix if known else "one without a name"))


def _real_time(name: str, rows: list[Row]) -> Series:
    units = sorted({str(row.get("time_unit", "ns")) for row in rows})
    unit = units[0]
    for row in rows:
        if row.get("error_occurred"):
            return Series(name, {}, unit, problem=f"error: {row.get('error_message', 'unknown')}")
    if len(units) > 1:
        return Series(name, {}, unit, problem=f"the unit changes between {' and '.join(units)}")
    ran = [row for row in rows if not row.get("skipped")]
    if not ran:
        return Series(name, {}, unit, info=f"skipped: {rows[0].get('skip_message', '')}")
    aggregates = [_aggregate(row) for row in ran]
    if {None, "mean", "median"}.isdisjoint(aggregates):
        problem = f"no aggregate is the mean or the median (there is {aggregates[0]})"
        return Series(name, {}, unit, problem=f"{problem}; report the repetitions too")
    samples = [row.get("real_time") for row in ran if _aggregate(row) is None]
    return timed(name, {}, unit, samples) if samples else _figure(name, unit, ran, "real_time")


def _other_figures(time: Series, rows: list[Row], reading: Reading) -> Iterator[Series]:
    by_cpu = _OTHER_CLOCKS.isdisjoint(time.name.split("/")) and "cpu_time" in rows[0]
    if "cpu_time" in rows[0]:
        cpu = _figure(f"{time.name} cpu_time", time.unit, rows, "cpu_time")
        yield _restating(secondary(cpu), time, 0.0, reading) if by_cpu else aside(cpu)
    # The library divides a rate by the time of the clock that counts.
    clock = to_number(rows[0].get("cpu_time" if by_cpu else "real_time")) or 0
    seconds = clock * conversion(time.unit, "s") if is_time(time.unit) else 0
    for key, value in rows[0].items():
        if key not in _OWN_KEYS and (isinstance(value, float) or to_number(value) is not None):
            counter = directed(_figure(f"{time.name} {key}", _UNITS.get(key, ""), rows, key), key)
            # Any other may be a rate, or a sum over the iterations. Both rise in a faster build.
            is_known = counter.better == "higher" or key in _MEMORY_COSTS
            is_judged = is_known and not _is_turned_round(counter, time, reading)
            counter = secondary(counter) if is_judged else aside(counter)
            work = to_number((to_number(value) or 0) * seconds)
            is_rate = is_judged and is_speed(replace(counter, name=key), {})
            yield _restating(counter, time, work, reading) if is_rate and work else counter


def _restating(figure: Series, time: Series, work: float, reading: Reading) -> Series:
    if is_asked_for(figure, reading):
        return figure
    return replace(figure, restates=time.name, work=work)


def _is_turned_round(counter: Series, time: Series, reading: Reading) -> bool:
    """`direction: lower` is meant for the times. Applied to a rate, it fails a faster build."""
    for pattern, better in reading.direction.items():
        if matches(counter, pattern):
            return counter.better not in ("", better) and matches(time, pattern)
    return False


def _figure(name: str, unit: str, rows: list[Row], key: str) -> Series:
    if samples := [row.get(key) for row in rows if _aggregate(row) is None]:
        return measured(name, {}, unit, samples)
    given = {_aggregate(row): row.get(key) for row in rows}
    summary = {ours: given[theirs] for theirs, ours in _AGGREGATES.items() if theirs in given}
    return summarized(name, {}, unit, summary, rows[0].get("repetitions"))


FORMAT = GoogleBenchmark()
