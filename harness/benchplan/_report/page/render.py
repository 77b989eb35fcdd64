"""Fills the page's templates."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Callable
from importlib.resources import files
from typing import NamedTuple
from urllib.parse import quote

import jinja2
from markupsafe import Markup, escape

from benchplan import __version__
from benchplan._base.markup import printable
from benchplan._report import explanation, wording
from benchplan._report.notices import allowances, environment_notices
from benchplan._report.page import charts, details
from benchplan._report.page.charts import trend_section
from benchplan._report.page.sizes import size_charts
from benchplan._report.run import Overview, Row

# After a separator, but never between the digits and the point of one number.
_BREAK = re.compile(r"(?<=[/,])(?=\S)|(?<=\dx)(?=\d)")


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_resource),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        address=address,
        breakable=breakable,
        command_line=details.command_line,
        confidence=wording.confidence,
        counted=wording.counted,
        duration=wording.duration,
        efficiency=wording.efficiency,
        explanation_tables=explanation.tables,
        facets=_facets_of,
        health_figures=details.health_figures,
        health_plots=details.health_plots,
        health_troubles=details.health_troubles,
        number=wording.number,
        one_line=wording.one_line,
        quantity=wording.quantity,
        sample_plots=details.sample_plots,
        search_words=search_words,
        shown_variables=details.shown_variables,
        uncompared=details.uncompared,
        web_link=wording.web_link,
    )
    return environment.get_template("page.html.j2")


def render_page(run: Overview) -> str:
    sizes, size_count = size_charts(run)
    page = _template().render(
        run=run,
        changes=charts.change_chart(run),
        allowances=allowances(run),
        environment_notices=environment_notices(run),
        sizes=sizes,
        size_count=size_count,
        grids=details.grids(run),
        trends=trend_section(run),
        efficiencies=charts.efficiency_chart(run),
        engines=charts.engine_charts(run),
        columns=columns(run),
        filters=filters(run),
        style=_resource("page.css"),
        script=_resource("page.js"),
        version=__version__,
    )
    # Testing a line is many times quicker than translating it.
    return "\n".join(line if line.isprintable() else printable(line) for line in page.split("\n"))


def _resource(name: str) -> str:
    return files("benchplan._report.page").joinpath(name).read_text(encoding="utf-8")


class Column(NamedTuple):
    """`value` is what the column sorts by."""

    name: str
    value: Callable[[Row], float | None]
    text: Callable[[Row], str]


def _duration_column(name: str, seconds: Callable[[Row], float | None]) -> Column:
    return Column(name, seconds, lambda row: wording.duration(seconds(row)))


def _slowdown(row: Row) -> float | None:
    """What was not proved sorts as no change."""
    if row.news and row.news[0].row.verdict != "inconclusive":
        first = row.news[0].row
        return first.slowdown or (0 if first.verdict == "faster" else sys.float_info.max)
    return 1 if row.change else None


_COLUMNS = (
    Column("Change", _slowdown, lambda row: row.change),
    _duration_column("Time", lambda row: row.times[0]),
    _duration_column("Reference", lambda row: row.times[1]),
    _duration_column("Compile", lambda row: row.report.compile_duration),
    Column(
        "Efficiency",
        lambda row: row.report.efficiency,
        lambda row: wording.efficiency(row.report.efficiency),
    ),
)


def columns(run: Overview) -> list[Column]:
    return [column for column in _COLUMNS if any(map(column.text, run.rows))]


def search_words(row: Row) -> str:
    """What finds a row, besides its name and reason."""
    changes = {word for change in row.news for word in (change.verdict, *change.words.split()[1:])}
    return " ".join([row.outcome.word, row.change, *sorted(changes)])


def _facets_of(row: Row) -> dict[str, str]:
    """An axis has a dot before its name, so that one called `case` or `sort` is no other key."""
    axes = {f".{name}": value for name, value in row.axes.items()}
    return {"suite": row.report.case.suite, "platform": row.report.case.platform, **axes}


def filters(run: Overview) -> dict[str, list[str]]:
    """Returns the values of each facet in which the cases differ."""
    facets = [_facets_of(row) for row in run.rows]
    names = dict.fromkeys(name for own in facets for name in own)
    values = {name: {own.get(name, "") for own in facets} for name in names}
    return {
        name: sorted(own - {""}, key=_numbers_in_order)
        for name, own in values.items()
        if len(own) > 1
    }


def _numbers_in_order(text: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)


def address(row: Row) -> str:
    """A case is known by its name, which a retry does not change as it does its rank."""
    return quote(printable(row.title), safe="/,")


def breakable(name: str) -> Markup:
    return Markup("<wbr>").join(map(escape, _BREAK.split(name)))
