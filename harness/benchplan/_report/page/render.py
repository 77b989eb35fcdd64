"""Fills the page's templates."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.resources import files

import jinja2

from benchplan import __version__
from benchplan._base.markup import printable
from benchplan._history.trends import Trend
from benchplan._report import explanation, wording
from benchplan._report.allowances import allowances
from benchplan._report.environments import environment_notices
from benchplan._report.page import charts, details, health, table, text
from benchplan._report.page.sizes import size_charts
from benchplan._report.page.trends import trend_section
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
        address=text.address,
        breakable=text.breakable,
        command_line=details.command_line,
        confidence=wording.confidence,
        counted=wording.counted,
        duration=wording.duration,
        efficiency=wording.efficiency,
        explanation_tables=explanation.tables,
        facets=table.facets_of,
        health_figures=health.health_figures,
        health_plots=health.health_plots,
        health_troubles=health.health_troubles,
        number=wording.number,
        one_line=wording.one_line,
        quantity=wording.quantity,
        sample_plots=details.sample_plots,
        shown_variables=details.shown_variables,
        uncompared=details.uncompared,
        web_link=wording.web_link,
    )
    sizes, size_count = size_charts(run)
    page = environment.get_template("page.html.j2").render(
        run=run,
        changes=charts.change_chart(run),
        allowances=allowances(run),
        environment_notices=environment_notices(run),
        sizes=sizes,
        size_count=size_count,
        grids=details.grids(run),
        trends=trend_section(run, trends),
        efficiencies=charts.efficiency_chart(run),
        engines=charts.engine_charts(run),
        columns=table.columns(run),
        filters=table.filters(run),
        style=_resource("page.css"),
        script=_resource("page.js"),
        version=__version__,
    )
    # Testing a line is many times quicker than translating it.
    return "\n".join(line if line.isprintable() else printable(line) for line in page.split("\n"))


def _resource(name: str) -> str:
    return files("benchplan._report.page").joinpath(name).read_text(encoding="utf-8")
