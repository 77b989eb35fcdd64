"""The steps that set benchplan's timing and gate beside Triton's `do_bench`."""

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
from gpu_check.setting import CheckFailed, Figures, Setting

_THRESHOLD = 1.05


def do_bench(setting: Setting, figures: Figures) -> None:
    """Each round launches the control and then the treatment. The second round is watched."""
    rounds = []
    with claimed(setting.case("gate"), setting.seconds_left, print) as claim:
        for watch in [no_watch] if setting.quick else [no_watch, claim.watch]:
            with watch():
                rounds.append([_launch(setting, claim.variables, side) for side in "01"])
    first = rounds[0][0]
    figures["versions"] = first["versions"]
    figures["seconds_a_call"] = {
        name: {"bench.time": ours, "do_bench": theirs, "ratio": ours / theirs}
        for name, (ours, theirs) in first["alone"].items()
    }
    figures["threshold_of_5%"] = _counts(
        (percent, after / before > _THRESHOLD, after / before)
        for old, new in rounds
        for (percent, before), (_, after) in zip(old["series"], new["series"], strict=True)
    )
    if len(rounds) > 1 and not setting.cpu:
        pairs = zip(first["series"], rounds[1][0]["series"], strict=True)
        figures["watched_over_unwatched"] = statistics.median(b / a for (_, a), (_, b) in pairs)


def gate(setting: Setting, figures: Figures) -> Report:
    """All trials are series of one case, so they share its false-alarm rate."""
    report = setting.finish(setting.start("gate", "gate"), "gate")
    rows = report.comparisons
    if len(rows) != len(setting.kernels) * len(setting.trials):
        raise CheckFailed(f"{report.reason}\n{report.log_tail}")
    figures.update(
        _counts((int(r.params["percent"]), r.verdict == "slower", r.slowdown or 1) for r in rows),
        inconclusive=sum(row.verdict == "inconclusive" for row in rows),
        pairs=max(row.pairs for row in rows),
    )
    return report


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
