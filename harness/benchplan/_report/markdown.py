"""The run as Markdown for GitHub's step summary and for a Buildkite annotation."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import quote

from benchplan._base.markup import printable
from benchplan._report import wording
from benchplan._report.run import Row, Run

# GitHub's limit on one step's summary, and Buildkite's on one annotation.
MAX_BYTES = 2**20
_DETAILED_FAILURES = 10
_LOG_LINES = 20
_CELL_CHARACTERS = 300
_BLOCK_CHARACTERS = 4000
_TABLE_HEAD = "| Result | Case | Time | Ratio | Reason |\n|---|---|--:|--:|---|\n"
_SPECIAL = re.compile(r"[\\`*_\[\]<>&|~$@#]|:(?=\S)|(?<=www)\.")
# A table is split into cells before backslashes count, so a pipe needs an entity too.
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;", "|": "&#124;"}


def markdown(run: Run, passes: bool, max_bytes: int = MAX_BYTES) -> str:
    """Returns the verdict and then the cases, worst first, for as long as they fit.

    Args:
        passes: Also list the cases that passed.
    """
    rows = [row for row in run.rows if row.notable or (passes and not row.result.unreachable)]
    parts = [_heading(run)]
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


def _heading(run: Run) -> str:
    facts = [f"{run.tally}."]
    for key, name in (("commit", "Commit"), ("control_commit", "Control")):
        if key in run.stamp:
            facts.append(f"{name} {_text(run.stamp[key][:12])}.")
    if url := wording.web_link(run.stamp.get("build_url", "")):
        facts.append(f"[Build]({quote(url, safe=':/?=&%', errors='replace')}).")
    mark = "\N{CROSS MARK}" if run.red else "\N{WHITE HEAVY CHECK MARK}"
    paragraphs = [f"### {mark} Benchmarks: {run.headline}", " ".join(facts), run.false_alarms]
    paragraphs += map(_text, run.idle_patterns[:_DETAILED_FAILURES])
    return "".join(f"{paragraph}\n\n" for paragraph in paragraphs if paragraph)


def _blocks(rows: list[Row]) -> Iterator[str]:
    """Yields one block a row. The text is whole wherever the caller stops."""
    head = _TABLE_HEAD
    for position, row in enumerate(rows):
        if row.report.red and position < _DETAILED_FAILURES:
            yield _failure(row)
            continue
        cells = [
            row.outcome.word + (" (cached)" if row.result.cached else ""),
            _text(row.title),
            wording.duration(row.report.execution_duration),
            wording.ratio(row.report.ratio),
            _text(row.reason),
        ]
        yield f"{head}| {' | '.join(cells)} |\n"
        head = ""


def _failure(row: Row) -> str:
    report = row.report
    text = f"**{report.status}** {_text(row.title)}: {_text(row.reason)}\n\n"
    log = "\n".join(report.log_tail.splitlines()[-_LOG_LINES:])
    sections = {"Command": report.reproduce[:_BLOCK_CHARACTERS], "Log": log[-_BLOCK_CHARACTERS:]}
    for name, content in sections.items():
        if content.strip():
            text += f"<details><summary>{name}</summary>\n\n{_fenced(content)}\n</details>\n\n"
    return text


def _text(text: str) -> str:
    return _SPECIAL.sub(_escape, wording.one_line(text, _CELL_CHARACTERS))


def _escape(match: re.Match[str]) -> str:
    return _ENTITIES.get(match[0], f"\\{match[0]}")


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}text\n{printable(text)}\n{fence}\n"
