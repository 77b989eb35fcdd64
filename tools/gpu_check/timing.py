"""The steps that set benchplan's timing and gate beside `torch.profiler` and `do_bench`."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
from collections.abc import Iterable
from typing import Any

from benchplan._devices.claim import claimed
from benchplan._model.health import no_watch
from benchplan._model.report import Report
from gpu_check.faults import require_verdicts
from gpu_check.setting import CheckFailed, Figures, Setting

_THRESHOLD = 1.05
# How far our clock may be from the profiler's. Events also see a kernel start and retire.
_CLOCK_FACTOR, _CLOCK_SECONDS = 1.1, 3e-6
# A CPU that others use allows no more.
_CLOCK_FACTOR_ON_CPU = 10
# A planted 5% lies on the tolerance, so either verdict is right for it.
_SURE_PERCENT = 10


def do_bench(setting: Setting, figures: Figures) -> Figures:
    """Each round launches the control and then the treatment. The second round is watched.

    Returns each kernel's seconds, by each clock.
    """
    rounds = []
    with claimed(setting.case("gate"), setting.seconds_left, print) as claim:
        for watch in [no_watch] if setting.quick else [no_watch, claim.watch]:
            with watch():
                rounds.append([_launch(setting, claim.variables, side) for side in "01"])
    first = rounds[0][0]
    figures["versions"] = first["versions"]
    figures["threshold_of_5%"] = _counts(
        (percent, after / before > _THRESHOLD, after / before)
        for old, new in rounds
        for (percent, before), (_, after) in zip(old["series"], new["series"], strict=True)
    )
    if len(rounds) > 1 and not setting.cpu:
        pairs = zip(first["series"], rounds[1][0]["series"], strict=True)
        figures["watched_over_unwatched"] = statistics.median(b / a for (_, a), (_, b) in pairs)
    return dict(first["alone"])


def clock(setting: Setting, figures: Figures, alone: Figures) -> None:
    figures["seconds_a_call"] = alone
    factor = _CLOCK_FACTOR_ON_CPU if setting.cpu else _CLOCK_FACTOR
    for name, seconds in alone.items():
        ours, theirs = seconds["bench.time"], seconds["torch.profiler"]
        if not theirs or max(ours, theirs) > factor * min(ours, theirs) + _CLOCK_SECONDS:
            raise CheckFailed(f"{name} takes {ours:.3g} s, and {theirs:.3g} s by torch.profiler")


def gate(setting: Setting, figures: Figures) -> Report:
    """All trials are series of one case, so they share its false-alarm rate."""
    report = setting.finish(setting.start("gate", "gate-out"), "gate-out")
    rows = [row for row in report.comparisons if row.name in setting.kernels]
    if len(rows) != len(setting.kernels) * len(setting.trials):
        raise CheckFailed(f"{report.reason}\n{report.log_tail}")
    figures.update(
        _counts((int(r.params["percent"]), r.verdict == "slower", r.slowdown or 1) for r in rows),
        inconclusive=sum(row.verdict == "inconclusive" for row in rows),
        pairs=max(row.pairs for row in rows),
    )
    return report


def planted_slowdowns(setting: Setting, figures: Figures, report: Report) -> None:
    rows = [row for row in report.comparisons if row.name in setting.kernels]
    percents = {row.title: int(row.params["percent"]) for row in rows}
    slower = [title for title, percent in percents.items() if percent >= _SURE_PERCENT]
    require_verdicts(report, figures, slower, [title for title in percents if not percents[title]])


def _launch(setting: Setting, variables: dict[str, str], side: str) -> Any:
    done = subprocess.run(
        setting.workload("do_bench"),
        env={**os.environ, **variables, "AIBENCH_TREATMENT_GROUP": side},
        capture_output=True,
        text=True,
        timeout=setting.seconds_left,
    )
    if done.returncode:
        raise CheckFailed(done.stderr[-2000:])
    return json.loads(done.stdout.splitlines()[-1])


def _counts(trials: Iterable[tuple[int, bool, float]]) -> Figures:
    """Takes each trial's planted slowdown, whether it was called slower, and its ratio."""
    by_percent: dict[int, list[tuple[bool, float]]] = {}
    for percent, slower, ratio in trials:
        by_percent.setdefault(percent, []).append((slower, ratio))
    return {
        f"planted {percent}%": {
            "trials": len(own),
            "called slower": sum(slower for slower, _ in own),
            "median ratio": statistics.median(ratio for _, ratio in own),
        }
        for percent, own in sorted(by_percent.items())
    }
