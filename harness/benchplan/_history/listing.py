"""Words the steps of a store for a terminal."""

from __future__ import annotations

from benchplan._history.bisecting import short
from benchplan._history.trends import Step, Trend
from benchplan._model.case_id import shown_folder


def step_lines(trend: Trend, step: Step) -> list[str]:
    place = shown_folder(trend.folder) + (f" on {trend.hardware}" if trend.hardware else "")
    good = short(trend.points[step.index - 1].commit)
    lines = [
        f"{_heading(step)} in {place}",
        f"  {_change(trend, step)}: first bad commit {short(step.commit)}, last good {good}",
    ]
    if step.recovered_index is not None:
        lines.append(f"  recovered at {short(trend.points[step.recovered_index].commit)}")
    elif step.state == "open":
        lines.append(f"  bisect: {step.bisect}")
    elif step.reason:
        lines.append(f"  reason: {step.reason}")
    return lines


def is_alarm(step: Step) -> bool:
    return step.is_news and step.state == "open"


def _heading(step: Step) -> str:
    if step.kind == "machine":
        return "Change of machine"
    if step.state == "open":
        return "NEW STEP" if step.is_news else step.kind.capitalize()
    return f"{step.state.capitalize()} {step.kind}"


def _change(trend: Trend, step: Step) -> str:
    size, has_passed = trend.scale.say(step.slowdown), step.state == "recovered"
    if step.kind != "drift":
        return f"{trend.metric} {'was' if has_passed else 'is'} {size}"
    verb = "had drifted" if has_passed else "has drifted"
    return f"{trend.metric} {verb} {size} in {step.commits} commits"
