"""The accuracy and performance CSVs of PyTorch's dynamo benchmarks."""

from __future__ import annotations

import re
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._formats.samples import timed
from benchplan._formats.table import read_table
from benchplan._model.case import Reading
from benchplan._model.matching import plain_key, plain_value
from benchplan._model.series import Check, Measurements

DEVICE = "dev"
HEADINGS = (DEVICE, "name")
METRICS = {"speedup": "x", "abs_latency": "ms"}
# Only the file's name tells the tables of one run apart.
_FILE_NAME = re.compile(
    r"_(?P<dtype>b?float\d+|amp(?:_[a-z]+\d+)?)_(?P<mode>inference|training)_", re.ASCII
)


def read(path: Path, reading: Reading, name: str) -> Measurements:
    table = read_table(path, HEADINGS)
    metrics = {plain_key(key): key for key in METRICS if plain_key(key) in table.headings}
    if not metrics and "accuracy" not in table.headings:
        message = "no column `accuracy`, `speedup` or `abs_latency`; restore its heading"
        raise InputError.at(path, table.line, message)
    numbers = table.numbers(list(metrics))
    named = _FILE_NAME.search(path.name)
    result = Measurements()
    for index, row in enumerate(table.rows):
        model = table.text(row, "name")
        params = {DEVICE: table.text(row, DEVICE), **(named.groupdict() if named else {})}
        # A model that failed to load has batch size 0, and is still the same model.
        if plain_value(size := row.cells.get("batchsize", "")) not in ("", "0"):
            params["batch_size"] = plain_value(size)
        if tag := row.cells.get("tag"):
            params["tag"] = tag
        if "accuracy" in table.headings:
            result.checks.append(Check(model, row.cells["accuracy"], params))
        result.series += [
            timed(f"{model} {metric}", dict(params), METRICS[metric], [numbers[key][index]])
            for key, metric in metrics.items()
        ]
    return result
