"""Samples and judges one shard, again if it fails and the plan allows a retry."""

from __future__ import annotations

from typing import NamedTuple

from benchplan._judge.case import judge
from benchplan._judge.referee import CaseReferee
from benchplan._model.report import LOG_FILE
from benchplan._model.verdict import Finding, Verdict, status_of
from benchplan._runner.job import Job
from benchplan._runner.observing import CaseObserver
from benchplan._runner.preparation import Stage
from benchplan._runner.references import read_references, stored_files
from benchplan._sampling.launcher import Launcher
from benchplan._sampling.log import Log
from benchplan._sampling.sampler import sampler_for

# No retry can mend errors of these kinds.
_HOPELESS = ("setup", "golden", "device_fault")


class Outcome(NamedTuple):
    verdict: Verdict
    attempts: int = 1
    flaky: bool = False


def make_attempts(job: Job, shard: int, stage: Stage, hardware: str, log: Log) -> Outcome:
    case, root = job.case, job.sides["treatment"].files.root
    stored = stored_files(case, shard, job.golden)
    if case.criteria.golden_label and "named_outputs" not in stored:
        from benchplan._runner.labelled_goldens import labelled_goldens

        if folder := labelled_goldens(job, shard):
            stored["named_outputs"] = folder
    references = read_references(case, stored, root, job.request.label, hardware)
    earlier: list[str] = []
    while True:
        observer = CaseObserver(case, job.scratch / LOG_FILE, stored)
        launcher = Launcher(case, stage.commands, observer, log, watch=stage.watch)
        sampler_for(case).sample(case, launcher, CaseReferee(case))
        verdict = judge(case, launcher.observations, references, shard)
        failed = status_of(verdict.findings) in ("FAIL", "ERROR")
        hopeless = any(f.severity == "error" and f.kind in _HOPELESS for f in verdict.findings)
        if not failed or hopeless or len(earlier) == case.retry:
            break
        earlier.append(f"attempt {len(earlier) + 1} failed: {verdict.reason}")
        log.say(f"{earlier[-1]}; trying again")
    verdict.findings += stage.warnings
    verdict.findings += [Finding("note", "flaky", message) for message in earlier]
    return Outcome(verdict, len(earlier) + 1, flaky=bool(earlier) and not failed)
