"""Writes every file of the report, and hands it to CI services."""

from __future__ import annotations

import csv
import io
import json
import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchplan._base.atomic import write_text
from benchplan._base.errors import InputError
from benchplan._base.markup import printable
from benchplan._model.direction import direction_of
from benchplan._model.junit import junit_xml
from benchplan._model.series import Series, title_of
from benchplan._report import wording
from benchplan._report.markdown import MAX_BYTES, markdown
from benchplan._report.page.render import render_page
from benchplan._report.run import Overview, Row

FORMAT_VERSION = 1
_CSV_COLUMNS = "label,status,gpu,engine,workload,batch_size,cur_com,cur_run,ref_run,ratio,reason"

_AGENT_TIMEOUT_SECONDS = 120


PAGE = "report.html"
ANNOTATION = "annotation.md"
_STATUS = "status.txt"


def discard_outputs(folder: Path) -> None:
    """Call it before anything can fail, so that no earlier verdict is taken for this run's."""
    for name in (*reversed(_RENDERERS), PAGE):
        (folder / name).unlink(missing_ok=True)


def write_outputs(run: Overview, folder: Path) -> None:
    write_text(folder / PAGE, render_page(run))
    for name, render in _RENDERERS.items():
        write_text(folder / name, render(run))


def _csv_table(run: Overview) -> str:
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


def _results_json(run: Overview) -> str:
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


def records_json(run: Overview) -> str:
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


def append_step_summary(run: Overview) -> None:
    """Adds to GitHub's summary, if there is one. What the step has written counts in its limit."""
    if name := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(name).open("ab") as stream:
            separator = b"\n\n" if stream.tell() else b""
            room = MAX_BYTES - stream.tell() - len(separator)
            if text := markdown(run, passes=True, max_bytes=room):
                stream.write(separator + text.encode())


def annotate(run: Overview, annotation: Path) -> None:
    style = "error" if run.red else "warning" if run.rows[0].notable else "success"
    # A retry keeps both of these, and so replaces its own annotation and no other job's.
    job = [os.environ.get(name) for name in ("BUILDKITE_STEP_ID", "BUILDKITE_PARALLEL_JOB")]
    context = "-".join(filter(None, ["benchplan", *job]))
    command = ["buildkite-agent", "annotate", "--style", style, "--context", context]
    try:
        subprocess.run(
            command, input=annotation.read_bytes(), check=True, timeout=_AGENT_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise InputError(
            f"--annotate: buildkite-agent failed ({error}); use the flag only in a Buildkite job. "
            f"The text is in {annotation}"
        ) from None


_RENDERERS: dict[str, Callable[[Overview], str]] = {
    "junit.xml": lambda run: junit_xml(row.report for row in run.rows),
    "report.csv": _csv_table,
    "results.json": _results_json,
    "summary.md": lambda run: markdown(run, passes=True),
    ANNOTATION: lambda run: markdown(run, passes=False),
    # Last, so that it is there only if all the others are.
    _STATUS: lambda run: f"{run.status}\n",
}
