"""The run as a table for a terminal."""

from __future__ import annotations

from benchplan._base.markup import printable_lines
from benchplan._report import wording
from benchplan._report.notices import allowances, environment_notices
from benchplan._report.run import Overview, Row

_ROWS = 30
_GAINS = 10
_NAME_CHARACTERS = 100
# A reason ends with its remedy, so only a flood of text is cut.
_REASON_CHARACTERS = 2000


def terminal_table(run: Overview) -> str:
    """Lists every case that ran if they fit on a screen, and else the worst."""
    ran = [row for row in run.rows if not row.result.unreachable]
    shown = ran if len(ran) <= _ROWS else [row for row in ran if row.needs_a_look][:_ROWS]
    lines = _table(shown)
    if shown and len(shown) < len(ran):
        lines.append(f"... and {len(ran) - len(shown):,} more in report.html")
    blocks = [
        lines,
        _gains(run),
        [wording.one_line(text, _REASON_CHARACTERS) for text in environment_notices(run)],
        _allowances(run),
        [wording.one_line(text, _REASON_CHARACTERS) for text in run.overall],
        [*run.idle_patterns, run.changed, _tally(run)],
    ]
    text = "\n\n".join(printable_lines(filter(None, block)) for block in blocks if any(block))
    return f"{text}\n{run.headline}."


def _tally(run: Overview) -> str:
    """Where every case simply passed, the headline says it all."""
    only_passes = [outcome.key for outcome in run.counts] == ["pass"] and not run.cached
    return "" if only_passes else f"{run.tally}."


def _table(rows: list[Row]) -> list[str]:
    if not rows:
        return []
    table = [["RESULT", "CASE", "TIME", "CHANGE"], *map(_cells, rows)]
    filled = wording.filled_columns(table)
    heading, *body = wording.aligned([cells[at] for at in filled] for cells in table)
    lines = [heading]
    for row, line in zip(rows, body, strict=True):
        lines.append(line)
        lines += [f"    {wording.one_line(text, _REASON_CHARACTERS)}" for text in row.reasons]
        lines += [f"    {wording.one_line(text, _REASON_CHARACTERS)}" for text, _ in row.open_steps]
        leads = row.report.explanation.leads if row.report.explanation else []
        lines += [f"    profile: {wording.one_line(lead, _REASON_CHARACTERS)}" for lead in leads]
    return lines


def _cells(row: Row) -> list[str]:
    word = row.outcome.word.upper() if row.report.red else row.outcome.word
    return [
        f"{word} (cached)" if row.result.cached else word,
        _name(row.title),
        wording.duration(row.times[0]),
        row.change,
    ]


def _name(text: str) -> str:
    return wording.one_line(text, _NAME_CHARACTERS)


def _allowances(run: Overview) -> list[str]:
    lines = [
        wording.one_line(
            f"{item.state}: {item.subject}, in {item.cases}. Reason: {item.reason}",
            _REASON_CHARACTERS,
        )
        for item in allowances(run)
    ]
    if len(lines) > _ROWS:
        lines[_ROWS:] = [f"... and {len(lines) - _ROWS:,} more in report.html"]
    return lines


def _gains(run: Overview) -> list[str]:
    lines = [
        f"{change.words}: {_name(change.row.title)} in {_name(row.title)}"
        for row, change in run.news
        if change.row.verdict == "faster"
    ]
    if len(lines) > _GAINS:
        lines[_GAINS:] = [f"... and {len(lines) - _GAINS:,} more in report.html"]
    return lines
