"""Workloads that use `benchplan.bench`, its C++ header, or the protocol beneath them."""

from __future__ import annotations

from typing import Any

from benchplan._base.text import read_json
from benchplan._formats.format import DocumentFormat, NoResultsError, Source, unreadable
from benchplan._model.case import Reading
from benchplan._model.observation import BENCH_FILE, BENCH_RESULTS
from benchplan._model.series import Measurements


class Bench(DocumentFormat):
    expects = "a call of `bench.time`, `bench.value` or `bench.check`"
    result_file = BENCH_FILE
    conversing = True
    has_checks = True
    one_case_a_folder = True
    telltale_key = "bench_series"

    def sniff(self, document: dict[str, Any]) -> bool:
        return self.telltale_key in document

    def read(self, source: Source, reading: Reading) -> Measurements:
        try:
            results = BENCH_RESULTS.decode(read_json(source.path))
        except ValueError as error:
            raise unreadable(source.path, error) from None
        if not results.bench_series and not results.checks:
            raise NoResultsError(
                f"the workload measured nothing; expected {self.expects}, or of `bench.output` "
                "under `compare: outputs`"
            )
        return Measurements(results.bench_series, results.checks)


FORMAT = Bench()
