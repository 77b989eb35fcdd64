"""The run as Markdown for GitHub's step summary and for a Buildkite annotation."""

from __future__ import annotations

import re
from urllib.parse import quote

from benchplan._base.markup import printable
from benchplan._report import wording
from benchplan._report.notices import allowances, environment_notices
from benchplan._report.run import Overview, Row

# GitHub's limit on one step's summary, and Buildkite's on one annotation.
MAX_BYTES = 2**20
_DETAILED_FAILURES = 10
_LOG_LINES = 20
_CELL_CHARACTERS = 300
# A reason ends with its remedy, so only a flood of text is cut.
_REASON_CHARACTERS = 2000
_BLOCK_CHARACTERS = 4000
_CHANGES_OF_A_KIND = 10
_ALLOWANCES = 30
_SPECIAL = re.compile(r"[\\`*_\[\]<>&|~$@#]|:(?=\S)|(?<=www)\.")
# A table is split into cells before backslashes count, so a pipe needs an entity too.
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;", "|": "&#124;"}


def markdown(run: Overview, passes: bool, max_bytes: int = MAX_BYTES) -> str:
    """Returns the verdict and then the cases, worst first, for as long as they fit.

    Args:
        passes: Also list the cases that passed.
    """
    rows = [row for row in run.rows if row.needs_a_look or (passes and not row.result.unreachable)]
    heading, changes = _heading(run), _changes(run) + _allowances(run)
    parts = [heading + changes if len(changes.encode()) < max_bytes / 2 else heading]
    room = max_bytes - len(parts[0].encode()) - len(_left_out(len(rows)))
    for shown, block in enumerate(_blocks(rows)):
        room -= len(block.encode())
        if room < 0:
            parts.append(_left_out(len(rows) - shown))
            break
        parts.append(block)
    text = "".join(parts)
    return text if len(text.encode()) <= max_bytes else ""


def _left_out(count: int) -> str:
    return f"\n{count:,} more did not fit here; see report.html.\n"


def _heading(run: Overview) -> str:
    facts = [f"{run.tally}.", run.changed]
    for key, name in (("commit", "Commit"), ("control_commit", "Control")):
        if key in run.stamp:
            facts.append(f"{name} {_text(run.stamp[key][:12])}.")
    if url := wording.web_link(run.stamp.get("build_url", "")):
        facts.append(f"[Build]({quote(url, safe=':/?=&%', errors='replace')}).")
    mark = "\N{WHITE QUESTION MARK ORNAMENT}" if run.undecided else "\N{WHITE HEAVY CHECK MARK}"
    mark = "\N{CROSS MARK}" if run.red else mark
    paragraphs = [
        f"### {mark} Benchmarks: {run.headline}",
        " ".join(filter(None, facts)),
        *(f"**{_text(text, _REASON_CHARACTERS)}**" for text in environment_notices(run)),
        *map(_text, run.overall),
        run.false_alarms,
    ]
    paragraphs += map(_text, run.idle_patterns[:_DETAILED_FAILURES])
    return "".join(f"{paragraph}\n\n" for paragraph in paragraphs if paragraph)


def _changes(run: Overview) -> str:
    """The worst series and the best, so that a speed-up is not crowded out."""
    gains = [item for item in run.news if item[1].row.verdict == "faster"]
    others = [item for item in run.news if item[1].row.verdict != "faster"]
    shown = others[:_CHANGES_OF_A_KIND] + gains[:_CHANGES_OF_A_KIND]
    if not shown:
        return ""
    table = [["Change", "Case", "Series", "Before", "After", "Interval (confidence)"]]
    for row, change in shown:
        series = change.row
        sure = f" ({wording.confidence(row.report.false_alarm_rate)})" if change.interval else ""
        values = [wording.quantity(v, series.unit) for v in (change.before, series.current)]
        names = map(_text, [row.title, series.title, *values])
        table.append([f"**{change.words}**", *names, change.interval + sure])
    rest = len(run.news) - len(shown)
    ending = f"\n{rest:,} more changed; see report.html.\n\n" if rest else "\n"
    return "".join(_table_lines(table)) + ending


def _allowances(run: Overview) -> str:
    if not (found := allowances(run)):
        return ""
    table = [["Waiver or quarantine", "Of", "Cases", "Reason"]]
    for item in found[:_ALLOWANCES]:
        table.append([_text(text) for text in (item.state, item.subject, item.cases, item.reason)])
    rest = len(found) - _ALLOWANCES
    ending = f"\n{rest:,} more; see report.html.\n\n" if rest > 0 else "\n"
    return "".join(_table_lines(table)) + ending


def _blocks(rows: list[Row]) -> list[str]:
    """Returns one block a row. The text is whole wherever the caller stops."""
    detailed = [row for row in rows[:_DETAILED_FAILURES] if row.report.red]
    table = [["Result", "Case", "Time", "Change", "Reason"]]
    for row in rows[len(detailed) :]:
        result = row.outcome.word + (" (cached)" if row.result.cached else "")
        time = wording.duration(row.times[0])
        table.append([result, _text(row.title), time, row.change, _reason(row)])
    return [*map(_failure, detailed), *_table_lines(table)]


def _table_lines(table: list[list[str]]) -> list[str]:
    """Returns a line for each row under the heading; the first carries the heading."""
    columns = wording.filled_columns(table)
    heading, *lines = (f"| {' | '.join(cells[at] for at in columns)} |\n" for cells in table)
    if lines:
        lines[0] = f"{heading}{'|---' * len(columns)}|\n{lines[0]}"
    return lines


def _reason(row: Row) -> str:
    reasons = [*row.reasons, *(words for words, _ in row.open_steps)]
    return _text("; ".join(reasons), _REASON_CHARACTERS)


def _failure(row: Row) -> str:
    report = row.report
    text = f"**{row.outcome.word.capitalize()}** {_text(row.title)}: {_reason(row)}\n\n"
    if report.explanation and (leads := report.explanation.leads):
        text += "".join(f"- Profile: {_text(lead)}\n" for lead in leads) + "\n"
    # The log of a case that is only slow holds its samples, which explain nothing.
    log = "" if row.only_slow else "\n".join(report.log_tail.splitlines()[-_LOG_LINES:])
    sections = {"Command": report.reproduce[:_BLOCK_CHARACTERS], "Log": log[-_BLOCK_CHARACTERS:]}
    for name, content in sections.items():
        if content.strip():
            text += f"<details><summary>{name}</summary>\n\n{_fenced(content)}\n</details>\n\n"
    return text


def _text(text: str, limit: int = _CELL_CHARACTERS) -> str:
    return _SPECIAL.sub(_escape, wording.one_line(text, limit))


def _escape(match: re.Match[str]) -> str:
    return _ENTITIES.get(match[0], f"\\{match[0]}")


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}text\n{printable(text)}\n{fence}\n"
