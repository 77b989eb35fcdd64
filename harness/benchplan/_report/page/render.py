"""Fills the page's templates."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from importlib.resources import files

import jinja2

from benchplan import __version__
from benchplan._base.markup import printable
from benchplan._history.trends import Trend
from benchplan._report import wording
from benchplan._report.page import charts, details
from benchplan._report.run import Run


def render_page(run: Run, trends: Sequence[Trend]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_resource),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        counted=wording.counted,
        duration=wording.duration,
        interval=wording.interval,
        number=wording.number,
        one_line=wording.one_line,
        quantity=wording.quantity,
        ratio=wording.ratio,
        web_link=wording.web_link,
        command_line=shlex.join,
        comparisons=details.comparisons,
        sample_plots=details.sample_plots,
        uncompared=details.uncompared,
    )
    trend_charts, trend_count = charts.trend_charts(run, trends)
    page = environment.get_template("page.html.j2").render(
        run=run,
        grids=details.grids(run),
        ratios=charts.ratio_chart(run),
        efficiencies=charts.efficiency_chart(run),
        engines=charts.engine_charts(run),
        trends=trend_charts,
        trend_count=trend_count,
        style=_resource("page.css"),
        script=_resource("page.js"),
        version=__version__,
    )
    # Testing a line is many times quicker than translating it.
    return "\n".join(line if line.isprintable() else printable(line) for line in page.split("\n"))


def _resource(name: str) -> str:
    return files("benchplan._report.page").joinpath(name).read_text(encoding="utf-8")
