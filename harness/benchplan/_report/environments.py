"""What a reader must know before any figure: how the two sides' environments differ."""

from __future__ import annotations

from benchplan._report.run import Run
from benchplan._report.wording import counted

# The kinds of note, the more urgent first, and how the sentence of each begins.
_OPENINGS = {"environment": "Warning: in", "packages": "In"}
_OF_A_KIND = 5


def environment_notices(run: Run) -> list[str]:
    """Returns a sentence for each different note, with the cases that have it."""
    sentences = []
    for kind, opening in _OPENINGS.items():
        titles: dict[str, list[str]] = {}
        for row in run.rows:
            for finding in row.report.findings:
                if finding.kind == kind:
                    titles.setdefault(finding.message, []).append(row.title)
        for message, own in list(titles.items())[:_OF_A_KIND]:
            others = f" and {counted(len(own) - 1, 'other case')}" if len(own) > 1 else ""
            sentences.append(f"{opening} {own[0]}{others}, {message}.")
        if rest := sum(map(len, list(titles.values())[_OF_A_KIND:])):
            sentences.append(f"{opening} {counted(rest, 'more case')}, see the note on {kind}.")
    return sentences
