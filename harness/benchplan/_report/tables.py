"""The run as CSV and as JSON."""

from __future__ import annotations

import csv
import io
import json

from benchplan._base.markup import printable
from benchplan._report import wording
from benchplan._report.run import Run

FORMAT_VERSION = 1
_CSV_COLUMNS = "label,status,gpu,engine,workload,batch_size,cur_com,cur_run,ref_run,ratio,reason"


def csv_table(run: Run) -> str:
    """Returns PlaidML's columns. Times are in seconds."""
    stream = io.StringIO()
    writer = csv.writer(stream)
    writer.writerow(_CSV_COLUMNS.split(","))
    for row in run.rows:
        report = row.report
        engine, device = wording.split_platform(report.case.platform)
        soft = "Soft failure: " if row.outcome.key == "soft_fail" else ""
        names = [row.title, report.status, device, engine, report.case.workload]
        times = [report.compile_duration, report.execution_duration, report.reference_duration]
        numbers = [report.case.batch_size, *times, report.ratio]
        writer.writerow([*map(_csv_text, names), *numbers, _csv_text(soft + row.reason)])
    return stream.getvalue()


def _csv_text(text: str) -> str:
    """Keeps a spreadsheet from running text as a formula."""
    return printable(f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text)


def results_json(run: Run) -> str:
    document = {
        "format_version": FORMAT_VERSION,
        "status": run.status,
        "counts": {outcome.key: count for outcome, count in run.counts.items()},
        "false_alarm_bound": run.false_alarm_bound,
        "stamp": run.stamp,
        "results": [
            {"outcome": r.outcome.key, "cached": r.result.cached, "report": r.report.to_json()}
            for r in run.rows
        ],
    }
    # Not indented: that turns off the fast encoder, and doubles the size of the raw samples.
    return json.dumps(document, allow_nan=False) + "\n"
