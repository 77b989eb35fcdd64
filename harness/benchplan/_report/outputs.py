"""Writes every file of the report."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from benchplan._base.atomic import write_text
from benchplan._history.trends import Trend
from benchplan._model.junit import junit_xml
from benchplan._report.markdown import markdown
from benchplan._report.page.render import render_page
from benchplan._report.run import Run
from benchplan._report.tables import csv_table, results_json

PAGE = "report.html"
ANNOTATION = "annotation.md"
_STATUS = "status.txt"
_RENDERERS: dict[str, Callable[[Run], str]] = {
    "junit.xml": lambda run: junit_xml(row.report for row in run.rows),
    "report.csv": csv_table,
    "results.json": results_json,
    "summary.md": lambda run: markdown(run, passes=True),
    ANNOTATION: lambda run: markdown(run, passes=False),
    # Last, so that it is there only if all the others are.
    _STATUS: lambda run: f"{run.status}\n",
}


def discard_outputs(folder: Path) -> None:
    """Call it before anything can fail, so that no earlier verdict is taken for this run's."""
    for name in (*reversed(_RENDERERS), PAGE):
        (folder / name).unlink(missing_ok=True)


def write_outputs(run: Run, trends: Sequence[Trend], folder: Path) -> None:
    write_text(folder / PAGE, render_page(run, trends))
    for name, render in _RENDERERS.items():
        write_text(folder / name, render(run))
