"""Profiles the sides of a case, without timing them."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import NamedTuple

from benchplan._base.atomic import write_json
from benchplan._base.scratch import remove, scratch_folder
from benchplan._model.codec import StoredFormat
from benchplan._model.explanation import PROFILES_FOLDER, Explanation
from benchplan._model.matching import selected
from benchplan._model.series import Series
from benchplan._runner.explaining import explain
from benchplan._runner.job import Request, build_job
from benchplan._runner.preparation import passed_variables, prepared
from benchplan._sampling.log import Log, Redactor

EXPLANATION_FILE = "explanation.json"
EXPLANATION = StoredFormat(Explanation)


class Scope(NamedTuple):
    """`metrics` chooses the series of a `bench` workload; without it, the plan's patterns do."""

    shard: int
    metrics: list[str]
    profiler: str


def explain_case(request: Request, scope: Scope, out: Path) -> Explanation:
    """Replaces the folder of profiles in `out`."""
    experiment = request.experiment
    log = Log(Redactor(passed_variables(experiment).values()), sys.stderr.buffer)

    def is_wanted(series: Series) -> bool:
        timed = Series(series.name, series.params, series.unit, [1.0], {"p50": 1.0})
        return bool(selected([timed], scope.metrics or experiment.reading.metrics))

    with scratch_folder() as scratch:
        job = build_job(request, scratch)
        with prepared(job, scope.shard, scratch / "out", log) as stage:
            remove(out / PROFILES_FOLDER)
            log.say(f"profiling the {' and the '.join(stage.commands)}")
            seconds = experiment.timeout_minutes * 60
            explanation = explain(experiment, stage, is_wanted, out, seconds, scope.profiler)
    write_json(out / PROFILES_FOLDER / EXPLANATION_FILE, EXPLANATION.encode(explanation))
    return explanation
