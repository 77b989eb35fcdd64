"""The accuracy and performance CSVs of PyTorch's dynamo benchmarks."""

from __future__ import annotations

import re

from benchplan._base.errors import InputError
from benchplan._formats.format import Source, TableFormat
from benchplan._formats.samples import timed
from benchplan._formats.table import find_headings, read_table, untranslated
from benchplan._model.case import Reading
from benchplan._model.matching import plain_key, plain_value
from benchplan._model.series import DEVICE, Check, Measurements

HEADINGS = (DEVICE, "name")
METRICS = {"speedup": "x", "abs_latency": "ms"}
# Only the file's name tells the tables of one run apart.
_FILE_NAME = re.compile(
    r"_(?P<dtype>b?float\d+|amp(?:_[a-z]+\d+)?)_(?P<mode>inference|training)_", re.ASCII
)


class Dynamo(TableFormat):
    expects = "rows under dev, name, and accuracy or speedup"
    has_models = True

    def sniff(self, first_lines: list[str]) -> bool:
        headings = find_headings(first_lines, HEADINGS)[2]
        return any(plain_key(key) in headings for key in ("accuracy", *METRICS))

    def read(self, source: Source, reading: Reading) -> Measurements:
        table = read_table(source.path, HEADINGS).without_totals(HEADINGS)
        metrics = {plain_key(key): key for key in METRICS if plain_key(key) in table.headings}
        if not metrics and "accuracy" not in table.headings:
            message = "no column `accuracy`, `speedup` or `abs_latency`; restore its heading"
            raise InputError.at(source.path, table.line, message)
        numbers = table.numbers(list(metrics))
        named = _FILE_NAME.search(source.path.name)
        result = Measurements()
        for index, row in enumerate(table.rows):
            model = table.text(row, "name")
            params = {DEVICE: table.text(row, DEVICE), **(named.groupdict() if named else {})}
            # A model that failed to load has batch size 0, and is still the same model.
            size = plain_value(untranslated(row.cells.get("batchsize", "")))
            if size not in ("", "0"):
                params["batch_size"] = size
            if tag := row.cells.get("tag"):
                params["tag"] = tag
            if "accuracy" in table.headings:
                result.checks.append(Check(model, row.cells["accuracy"], params))
            result.series += [
                timed(f"{model} {metric}", dict(params), METRICS[metric], [numbers[key][index]])
                for key, metric in metrics.items()
            ]
        return result


FORMAT = Dynamo()
