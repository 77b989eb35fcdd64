"""Bencher Metric Format, versions 0 and 1: a series for each measure of each benchmark."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from benchplan._formats.format import Source
from benchplan._formats.json_tool import Item, JsonTool
from benchplan._formats.samples import as_params, aside, directed, measured
from benchplan._model.case import Reading
from benchplan._model.matching import plain_key
from benchplan._model.series import Series

Measures = dict[str, dict[str, Any]]

# The file has no units. These are those of Bencher's built-in measures.
_UNITS = {
    "latency": "ns",
    "cputime": "ns",
    "buildtime": "s",
    "filesize": "B",
    "allocated": "B",
    "throughput": "ops/s",
    "bytesthroughput": "B/s",
}
# Of a measure's metrics, the first of these stands for it, and the others stand aside.
_CENTRES = ("value", "median", "typical", "mean")
_BOUNDS = ("lower_value", "upper_value")
_IGNORE = re.compile(r"(_bencher_ignore|BencherIgnore|-bencher-ignore)$")


class _Variant(Struct):
    measures: Measures
    parameters: dict[str, Any] = {}


File = dict[str, Measures | list[_Variant]]


class Bencher(JsonTool[File]):
    written_by = "a number for each `value`"
    expects = 'JSON such as {"sort": {"latency": {"value": 88.0}}}'
    layout = File

    def sniff(self, document: dict[str, Any]) -> bool:
        return bool(document) and all(map(_is_benchmark, document.values()))

    def items(self, records: list[File], source: Source, reading: Reading) -> Iterator[Item]:
        for record in records:
            for benchmark, entry in record.items():
                for variant in entry if isinstance(entry, list) else [_Variant(entry)]:
                    for series in _series(_IGNORE.sub("", benchmark), variant):
                        yield aside(series) if _IGNORE.search(benchmark) else series


def _is_benchmark(entry: object) -> bool:
    if isinstance(entry, list):
        return bool(entry) and all(isinstance(item, dict) and "measures" in item for item in entry)
    # FAI-PEP's nested records have this shape too, and a unit.
    return (
        isinstance(entry, dict)
        and bool(entry)
        and all(
            isinstance(metric, dict) and "value" in metric and "unit" not in metric
            for metric in entry.values()
        )
    )


def _series(benchmark: str, variant: _Variant) -> Iterator[Series]:
    params = as_params(variant.parameters)
    for measure, metrics in variant.measures.items():
        centre = next((key for key in _CENTRES if key in metrics), None)
        unit = _UNITS.get(plain_key(measure), "")
        for key, value in metrics.items():
            if key not in _BOUNDS:
                quantity = measure if key == centre else f"{measure} {key}"
                series = directed(
                    measured(f"{benchmark} {quantity}", params, unit, [value]), measure
                )
                yield series if centre in (key, None) else aside(series)


FORMAT = Bencher()
