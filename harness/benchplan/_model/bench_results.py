"""bench.json: what the runner measured in one launch of a workload that speaks the protocol."""

from __future__ import annotations

from msgspec import Struct

from benchplan._model.codec import StoredFormat
from benchplan._model.series import Check, Series

BENCH_FILE = "bench.json"
# The same, beside the files of a tool that was adapted. No reader of theirs takes this suffix.
TURNS_FILE = "benchplan.turns"


class BenchResults(Struct):
    bench_series: list[Series]
    checks: list[Check] = []


BENCH_RESULTS = StoredFormat(BenchResults)
