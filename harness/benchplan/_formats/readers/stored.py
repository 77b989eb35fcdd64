"""Our own stored results: baseline.json and report.json."""

from __future__ import annotations

from typing import Any

from benchplan._base.text import read_json
from benchplan._formats.format import DocumentFormat, Source, unreadable
from benchplan._model.case import Reading
from benchplan._model.codec import VERSION_KEY
from benchplan._model.references import BASELINE
from benchplan._model.report import Report
from benchplan._model.series import Measurements


class Stored(DocumentFormat):
    expects = "a case that measured something"
    in_plans = False
    one_case_a_folder = True
    records_origin = True
    supersedes = ("*",)
    telltale_key = VERSION_KEY

    def sniff(self, document: dict[str, Any]) -> bool:
        return VERSION_KEY in document and ("series" in document or "status" in document)

    def read(self, source: Source, reading: Reading) -> Measurements:
        document = read_json(source.path)
        try:
            series = BASELINE.decode(document).series
            checks = Report.from_json(document).checks if document.get("checks") else []
        except ValueError as error:
            raise unreadable(source.path, error) from None
        return Measurements(series, checks)


FORMAT = Stored()
