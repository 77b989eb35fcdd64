"""Reads the results.json that `benchplan report` wrote, such as one downloaded from CI."""

from __future__ import annotations

from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.text import read_json
from benchplan._model.report import Report

COLLECTED_FILE = "results.json"


def read_collected(folder: Path) -> list[Report]:
    path = folder / COLLECTED_FILE
    document = read_json(path)
    try:
        return [Report.from_json(entry["report"]) for entry in document["results"]]
    except (KeyError, TypeError, ValueError) as error:
        message = f"not the results of a report ({error}); give the folder that `report` wrote"
        raise InputError.at(path, None, message) from None
