"""What a search came to, as JSON and in words."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from benchplan._model.codec import StoredFormat
from benchplan._model.verdict import Interval
from benchplan._workflows.bisect.search import ERROR_BOUND, Slowed, Why
from benchplan._workflows.commits.git import parents, short, subject

Ends = Literal["slower", "same", "identical", "inconclusive", "untimed"]

_LISTED = 10
_ENDS: dict[Ends, str] = {
    "identical": "The ends do not differ: {good} and {bad} give this case the same build.",
    "same": "The ends do not differ in timing: {bad} is no slower than {good}.",
    "inconclusive": (
        "It is not known whether {bad} is slower than {good}, as the launches were too noisy or "
        "too few. Use a quieter machine, or raise `max_pairs`, `timeout` or --max-launches."
    ),
}
_RANGES: dict[Why, str] = {
    "spread": "is slower as a whole, but no single commit in it is clearly slower than its parent",
    "inconclusive": "may hold a slowdown, but the launches were too noisy to tell",
    "unsteady": "has outputs that are wrong in some launches only, so no commit can be named",
    "budget": "was not searched to the end; raise --max-launches to go on from here",
}


class Named(Struct, omit_defaults=True):
    """A culprit. docs/formats.md has the meaning of each field."""

    commit: str
    subject: str
    before: str
    change: Literal["timing", "outputs"]
    slowdown: float | None
    interval: Interval | None
    series: list[Slowed]
    reason: str
    candidates: list[str] = []


class Range(Struct):
    good: str
    bad: str
    why: Why


class Conclusion(Struct):
    """`ends` is how the bad commit's timing stands to the good one's."""

    good: str
    bad: str
    ends: Ends
    culprits: list[Named] = []
    unresolved: list[Range] = []
    skipped: dict[str, str] = {}
    notes: list[str] = []
    launches: int = 0
    error_bound: float = ERROR_BOUND


CONCLUSION = StoredFormat(Conclusion)


def in_words(conclusion: Conclusion) -> list[str]:
    lines = [line for culprit in conclusion.culprits for line in _culprit(culprit)]
    if ending := _ENDS.get(conclusion.ends):
        lines.append(ending.format(good=short(conclusion.good), bad=short(conclusion.bad)))
    for part in conclusion.unresolved:
        lines.append(f"{short(part.good)}..{short(part.bad)} {_RANGES[part.why]}.")
    lines += conclusion.notes
    if conclusion.skipped:
        lines.append(f"Skipped commits, which do not build or run: {len(conclusion.skipped)}.")
    if any(culprit.change == "timing" for culprit in conclusion.culprits):
        lines.append(
            "The chance that this search names a commit that is no slower is at most "
            f"{conclusion.error_bound:.1%}."
        )
    return [*lines, f"Launches: {conclusion.launches:,}."]


def _culprit(culprit: Named) -> list[str]:
    if culprit.candidates:
        lines = [f"Culprit: one of {len(culprit.candidates)}, as only the last could be judged:"]
        lines += _listed([f"{short(commit)} {subject(commit)}" for commit in culprit.candidates])
    else:
        lines = [f"Culprit: {short(culprit.commit)} {culprit.subject}"]
    before = short(culprit.before)
    if culprit.change == "outputs":
        lines.append(f"  Its outputs are wrong, and those of {before} are not: {culprit.reason}")
    lines += _listed([f"{item.title}: {item.words}, against {before}" for item in culprit.series])
    if len(both := parents(culprit.commit)) > 1:
        lines.append(
            f"  It is a merge. To search its branch, give --bad {short(both[1])} "
            f"--good $(git merge-base {short(both[0])} {short(both[1])})"
        )
    return lines


def _listed(items: list[str]) -> list[str]:
    """Keeps the first and the last, which bound a range."""
    if len(items) > _LISTED:
        items = [*items[: _LISTED - 2], f"... {len(items) - _LISTED + 1} more", items[-1]]
    return [f"  {item}" for item in items]
