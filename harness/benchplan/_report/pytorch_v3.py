"""The run as records of PyTorch's benchmark database, version 3."""

from __future__ import annotations

import json
from typing import Any

from benchplan._model.direction import direction_of
from benchplan._model.series import Series, title_of
from benchplan._report.run import Row, Run


def records_json(run: Run) -> str:
    """PyTorch's upload action adds the commit, the workflow and the runner."""
    records = [
        _record(row, series)
        for row in run.rows
        for series in row.report.series
        if not series.problem and series.typical is not None
    ]
    return json.dumps(records, allow_nan=False) + "\n"


def _record(row: Row, series: Series) -> dict[str, Any]:
    """The database takes only text in an `extra_info`."""
    report, case = row.report, row.report.case
    params = {**row.axes, **series.params}
    better = direction_of(series, report.direction)
    return {
        "benchmark": {
            "name": case.suite,
            "mode": params.get("mode", ""),
            "dtype": params.get("dtype", ""),
            "extra_info": {"device": case.platform, "arch": report.device.get("name", "")},
        },
        "model": {
            # The dashboard has one row for each name, whatever is in `extra_info`.
            "name": title_of(case.workload, params),
            "origins": [case.suite],
            "extra_info": params,
        },
        "metric": {
            "name": f"{series.name} ({series.unit})" if series.unit else series.name,
            "benchmark_values": series.values or [series.typical],
            "extra_info": {
                "unit": series.unit,
                "better": "" if better == "guess" else better,
                "outcome": row.outcome.key,
            },
        },
    }
