"""FAI-PEP's JSON records, whether they follow a marker or stand alone."""

from __future__ import annotations

import json
from collections.abc import Hashable
from pathlib import Path
from typing import Any

from benchplan._base.errors import InputError
from benchplan._base.markup import printable_line
from benchplan._formats.samples import Budget, to_number
from benchplan._model.matching import identity
from benchplan._model.series import FAILED, PASSED, Check, Measurements, Series

EXAMPLE = '{"type": "NET", "metric": "latency", "unit": "ms", "value": 1.5}'
_CHECK_EXAMPLE = '{"check": "deterministic", "passed": true, "params": {"n": 4}}'
_PAYLOADS = frozenset(["value", "info_string", "summary"])
_DECODER = json.JSONDecoder()


def parse_object(text: str) -> tuple[dict[str, Any], str]:
    """Returns the JSON object at the first brace and the text after it; or `{}` and all of it."""
    try:
        record, end = _DECODER.raw_decode(text, text.index("{"))
    except (ValueError, RecursionError):
        return {}, text
    return record, text[end:]


def is_record(record: dict[str, Any]) -> bool:
    return bool(_entries(record)) or _is_check(record)


def _is_check(record: dict[str, Any]) -> bool:
    """One with a misspelt `passed` counts too, so that it is refused rather than passed over."""
    has_outcome = "passed" in record or any(isinstance(item, bool) for item in record.values())
    return "check" in record and has_outcome


def _entries(record: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Returns the series names and contents in a record; nothing for other JSON."""
    words = [str(record[key]).strip() for key in ("type", "metric") if record.get(key) is not None]
    if len(words) == 2 or (words and "value" in record and "unit" in record):
        return [(" ".join(words), record)]
    if "custom_output" in record:
        return [(str(record.get("table_name", "Custom Output")), record)]
    return [
        (f"{kind} {metric}", entry)
        for kind, metrics in record.items()
        if isinstance(metrics, dict)
        for metric, entry in metrics.items()
        if isinstance(entry, dict)
        and not _PAYLOADS.isdisjoint(entry)
        and (kind == "NET" or "unit" in entry)
    ]


class Collector:
    """Gathers the records of one log into series and checks."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._budget = Budget(path)
        self._series: dict[Hashable, Series] = {}
        self._tables: dict[Hashable, list[str]] = {}
        self._checks: list[Check] = []

    def add(self, record: dict[str, Any], line: int) -> None:
        entries = _entries(record)
        for name, entry in entries:
            params = self._params(entry if "params" in entry else record, line)
            self._add_entry(name, params, entry, line)
        if _is_check(record) and (not entries or "passed" in record):
            self._add_check(record, line)

    def _add_check(self, record: dict[str, Any], line: int) -> None:
        name, passed = record["check"], record.get("passed")
        is_named = isinstance(name, str) and name.strip()
        if not (is_named and isinstance(passed, bool)):
            message = f"a check needs a name, and `passed` as true or false; print {_CHECK_EXAMPLE}"
            raise self._refusal(line, message)
        texts = self._params(record, line)
        check = Check(name, PASSED if passed else FAILED, texts, str(record.get("detail") or ""))
        self._budget.spend("checks", 1, line)
        self._keep(check.title + check.detail, line)
        self._checks.append(check)

    def _params(self, record: dict[str, Any], line: int) -> dict[str, str]:
        params = record.get("params") or {}
        if not isinstance(params, dict):
            raise self._refusal(line, '`params` must be an object, such as {"n": 4}')
        return {key: str(value) for key, value in params.items()}

    def _add_entry(
        self, name: str, params: dict[str, str], entry: dict[str, Any], line: int
    ) -> None:
        series = self._series_for(name, params, str(entry.get("unit") or ""), line)
        if "value" in entry:
            self._budget.spend("samples", 1, line)
            series.values.append(self._number(name, entry["value"], line))
        elif isinstance(entry.get("summary"), dict):
            self._set_summary(series, entry, line)
        elif "info_string" in entry:
            series.info = series.info or self._keep(str(entry["info_string"]), line)
        elif "custom_output" in entry:
            self._budget.spend("samples", 1, line)
            row = json.dumps(entry["custom_output"], ensure_ascii=False)
            self._tables.setdefault(identity(series), []).append(self._keep(row, line))
        else:
            raise self._refusal(line, f"{name} has no value; print it as {EXAMPLE}")

    def refuse_broken(self, text: str, line: int) -> InputError:
        message = (
            f"the record {text.strip()[:80]!r} is cut off or malformed; "
            f"print each on one line, as in {EXAMPLE}"
        )
        return self._refusal(line, message)

    def measurements(self) -> Measurements:
        for key, rows in self._tables.items():
            self._series[key].info = "\n".join(rows)
        for series in self._series.values():
            if series.values:
                series.summary = {}
        return Measurements(list(self._series.values()), self._checks)

    def _refusal(self, line: int, message: str) -> InputError:
        return InputError.at(self._path, line, printable_line(message))

    def _series_for(self, name: str, params: dict[str, str], unit: str, line: int) -> Series:
        new = Series(name, params, unit)
        series = self._series.setdefault(identity(new), new)
        if series is new:
            self._budget.spend("series", 1, line)
            self._keep(new.title + unit, line)
        elif series.unit != unit:
            message = f"the unit of {name} changes from {series.unit!r} to {unit!r}; keep to one"
            raise self._refusal(line, message)
        return series

    def _set_summary(self, series: Series, entry: dict[str, Any], line: int) -> None:
        summary = entry["summary"]
        self._budget.spend("samples", len(summary) - len(series.summary), line)
        self._budget.spend(
            "characters", sum(map(len, summary)) - sum(map(len, series.summary)), line
        )
        series.summary = {
            key: None if value is None else self._number(series.name, value, line)
            for key, value in summary.items()
        }
        series.num_runs = int(self._number(series.name, entry.get("num_runs") or 0, line))

    def _keep(self, text: str, line: int) -> str:
        self._budget.spend("characters", len(text), line)
        return text

    def _number(self, name: str, value: object, line: int) -> float:
        number = to_number(value)
        if number is None:
            message = f"{name} is {value!r:.40}; the workload must print a finite number"
            raise self._refusal(line, message)
        return number
