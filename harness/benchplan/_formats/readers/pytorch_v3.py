"""The records of PyTorch's benchmark database, version 3: a series for each."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from benchplan._formats.format import Source
from benchplan._formats.json_tool import Item, JsonTool
from benchplan._formats.samples import as_params, aside, checked, directed, measured, to_number
from benchplan._model import units
from benchplan._model.case import Reading
from benchplan._model.series import Series

# A record has no field for a unit, so writers put it into the name: `latency(ms)`, `ttft_ms`.
_IN_BRACKETS = re.compile(r"\(([^()]+)\)$")
_AS_SUFFIX = re.compile(r"(?<!_per)_([num]s|[kmg]i?b)$", re.IGNORECASE)
# The spread of another record, which is far noisier than any tolerance.
_SPREAD = re.compile(r"(?<![a-z])(std|stdev|stddev)(?![a-z])", re.IGNORECASE)
_PASSING = ("pass", "pass_due_to_skip")


class _Part(Struct):
    """The fields of `benchmark`, `model` and `metric`."""

    name: str | None = None
    mode: Any = None
    dtype: Any = None
    backend: Any = None
    unit: str | None = None
    benchmark_values: list[Any] | None = None
    extra_info: dict[str, Any] | None = None

    @property
    def extra(self) -> dict[str, Any]:
        return self.extra_info or {}


class _Record(Struct):
    metric: _Part
    benchmark: _Part = field(default_factory=_Part)
    model: _Part = field(default_factory=_Part)
    inputs: dict[str, Any] | None = None

    @property
    def name(self) -> str:
        subject = self.model.name or self.benchmark.name
        return " ".join(filter(None, [subject, self.metric.name or "value"]))

    @property
    def params(self) -> dict[str, str]:
        benchmark = self.benchmark
        settings = {
            "benchmark": benchmark.name,
            "mode": benchmark.mode,
            "dtype": benchmark.dtype,
            "backend": self.model.backend,
            "device": benchmark.extra.get("device"),
        }
        return {key: value for key, value in as_params(settings).items() if value}

    @property
    def details(self) -> list[dict[str, str]]:
        """What else may tell it from another record, from the steadiest to the least steady."""
        setting = {**self.benchmark.extra, **self.model.extra, "inputs": self.inputs or {}}
        own = {key: value for key, value in self.metric.extra.items() if key != "benchmark_values"}
        return [_flattened(setting), as_params(own)]


class PytorchV3(JsonTool[_Record]):
    written_by = "a `metric` in each record"
    expects = "records with `metric.benchmark_values`"
    telltale_key = "benchmark_values"
    has_checks = True
    layout = _Record

    def sniff(self, document: dict[str, Any]) -> bool:
        metric = document.get("metric")
        return (
            isinstance(metric, dict)
            and "name" in metric
            and ("benchmark_values" in metric or "extra_info" in metric)
        )

    def items(self, records: list[_Record], source: Source, reading: Reading) -> Iterator[Item]:
        params = [record.params for record in records]
        for details in zip(*(record.details for record in records), strict=True):
            _tell_apart(records, params, details)
        return map(_item, records, params)


def _flattened(settings: dict[str, Any], depth: int = 3) -> dict[str, str]:
    flat = as_params(settings)
    for key, value in settings.items():
        if isinstance(value, dict) and depth:
            flat.update({f"{key}.{k}": text for k, text in _flattened(value, depth - 1).items()})
        elif isinstance(value, list):
            flat[key] = str(value)
    return flat


def _tell_apart(
    records: list[_Record], params: list[dict[str, str]], details: tuple[dict[str, str], ...]
) -> None:
    """Adds to `params` only the details that differ between records that are otherwise alike.

    The others hold versions and dates, with which no series would match the next run's.
    """
    alike: dict[Hashable, list[int]] = {}
    for index, record in enumerate(records):
        alike.setdefault((record.name, frozenset(params[index].items())), []).append(index)
    for group in alike.values():
        shared = set.intersection(*(set(details[index].items()) for index in group))
        for index in group:
            params[index].update(item for item in details[index].items() if item not in shared)


def _item(record: _Record, params: dict[str, str]) -> Item:
    metric = record.metric
    # Values that are no numbers, such as the status of an accuracy test, go into `extra_info`.
    values = metric.benchmark_values or metric.extra.get("benchmark_values")
    values = values if isinstance(values, list) else []
    words = [value for value in values if isinstance(value, str) and to_number(value) is None]
    if words and metric.name == "accuracy":
        return checked(record.name, params, next((w for w in words if w not in _PASSING), ""))
    if words and not metric.benchmark_values:
        return Series(record.name, params, info=", ".join(words))
    series = measured(record.name, params, _unit(metric), values)
    if _SPREAD.search(metric.name or "") and "better" not in metric.extra:
        return aside(series)
    if (better := metric.extra.get("better")) in ("higher", "lower"):
        return replace(series, better=better)
    return directed(series, metric.name or "")


def _unit(metric: _Part) -> str:
    if given := metric.unit or metric.extra.get("unit"):
        return str(given)
    found = _IN_BRACKETS.search(metric.name or "") or _AS_SUFFIX.search(metric.name or "")
    word = found[1] if found else ""
    return word if units.is_time(word) or units.is_per_time(word) or units.is_size(word) else ""


FORMAT = PytorchV3()
