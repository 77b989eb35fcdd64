"""PlaidML's result.json, which is also the form of its stored timing."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

from msgspec import Struct

from benchplan._base.errors import InputError
from benchplan._base.text import read_json
from benchplan._formats.format import DocumentFormat, NoResultsError, Source, unreadable
from benchplan._model.case import Reading
from benchplan._model.codec import VERSION_KEY, Json, StoredFormat
from benchplan._model.references import Baseline
from benchplan._model.series import COMPILE, EXECUTION, Measurements, Series
from benchplan._model.statistics import percentile

# The keys under which each series may stand, best first.
_KEYS = {EXECUTION: ("duration_per_example", EXECUTION), COMPILE: (COMPILE,)}
_EXCEPTION, _OUR_KEY = "exception", "benchplan"
# Within these, the ratio of any two durations is a finite number.
_SHORTEST, _LONGEST = 1e-100, 1e100


class _Accepted(Struct, omit_defaults=True):
    """What `accept` adds to a result.json. `series` are those that the runner measured."""

    hardware: str = ""
    commit: str = ""
    direction: dict[str, str] = {}
    series: list[Series] = []


_ACCEPTED = StoredFormat(_Accepted)


class Plaidml(DocumentFormat):
    expects = "a duration"
    result_file = baseline_file = "result.json"
    baseline_noun = "reference duration"
    series_names = tuple(_KEYS)
    # Compile time is noisy, and often cached.
    default_metrics = (EXECUTION,)
    one_case_a_folder = True

    def sniff(self, document: dict[str, Any]) -> bool:
        own = [_EXCEPTION, *(key for keys in _KEYS.values() for key in keys)]
        foreign = VERSION_KEY in document or "benchmarks" in document
        return not foreign and any(key in document for key in own)

    def read(self, source: Source, reading: Reading) -> Measurements:
        if not source.path.exists():
            raise NoResultsError(
                f"the workload wrote no {self.result_file} into {{results}}; write it, or give "
                "the plan another `format` or `compare: no`"
            )
        document = _read_document(source.path)
        if document.get(_EXCEPTION) not in (None, False):
            return Measurements(exception=str(document[_EXCEPTION]))
        _accepted(source.path, document)  # Refuses the golden of a later release.
        return Measurements(_series(source.path, document))

    def read_baseline(self, path: Path) -> Baseline:
        accepted = _accepted(path, _read_document(path))
        series = self.read(Source(path), Reading()).series
        stamp = {"commit": accepted.commit} if accepted.commit else {}
        return Baseline([*series, *accepted.series], accepted.hardware, accepted.direction, stamp)

    def baseline_json(self, baseline: Baseline, result_file: Path | None) -> Json:
        assert result_file is not None
        # Its other keys are kept, with null for NaN and infinity.
        text = json.dumps(_read_document(result_file))
        document: Json = json.loads(text, parse_constant=lambda _: None)
        for series in baseline.series:
            if series.name in _KEYS:
                document.update(_durations(series, document))
        own = [series for series in baseline.series if series.name not in _KEYS]
        commit = baseline.stamp.get("commit", "")
        accepted = _Accepted(baseline.hardware, commit, baseline.direction, own)
        return {**document, _OUR_KEY: _ACCEPTED.encode(accepted)}


def _read_document(path: Path) -> Json:
    document = read_json(path)
    if not isinstance(document, dict):
        raise InputError.at(path, 1, f"must be a JSON object, with `{EXECUTION}` or `exception`")
    return document


def _accepted(path: Path, document: Json) -> _Accepted:
    record = document.get(_OUR_KEY)
    try:
        return _ACCEPTED.decode({VERSION_KEY: 1, **(record if isinstance(record, dict) else {})})
    except ValueError as error:
        raise unreadable(path, error) from None


def _series(path: Path, document: Json) -> list[Series]:
    found = []
    for name, keys in _KEYS.items():
        given = [key for key in keys if document.get(key) is not None]
        if not given:
            continue
        seconds = {key: _seconds(document[key]) for key in given}
        if (best := seconds[given[0]]) is None:
            message = f"`{given[0]}` is {document[given[0]]!r:.40}; it must be a number of seconds"
            raise InputError.at(path, 1, message)
        variants = {key: [value] for key, value in seconds.items() if value is not None}
        found.append(Series(name, unit="s", values=[best], variants=variants))
    return found


def _seconds(value: Any) -> float | None:
    try:
        seconds = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return seconds if seconds == 0 or _SHORTEST < seconds < _LONGEST else None


def _durations(series: Series, document: Json) -> dict[str, float | None]:
    """Returns the median of all launches for each key of the document, which is only one's."""
    present = [key for key in _KEYS[series.name] if document.get(key) is not None]
    if not series.variants:  # Earlier releases kept the samples of the best key alone.
        return {(present or [series.name])[0]: series.typical}
    medians = {key: percentile(sorted(values), 50) for key, values in series.variants.items()}
    return {**dict.fromkeys(present), **medians}


FORMAT = Plaidml()
