"""Samples and judges one shard, again if it fails and the plan allows a retry."""

from __future__ import annotations

from typing import NamedTuple

from benchplan._base.errors import InputError
from benchplan._judge.case import judge
from benchplan._judge.launches import CONTROL_FAILED, launch_fault
from benchplan._judge.referee import CaseReferee
from benchplan._model.experiment import Experiment
from benchplan._model.observation import Observation
from benchplan._model.outputs import OUTPUTS_FOLDER
from benchplan._model.report import LOG_FILE
from benchplan._model.verdict import WRONG_KINDS, Finding, Verdict, status_of
from benchplan._runner.job import Job, NoControlError
from benchplan._runner.observing import CaseObserver, examine_sides
from benchplan._runner.preparation import Stage
from benchplan._runner.references import labelled_goldens, read_references, stored_files
from benchplan._sampling.launcher import Launcher
from benchplan._sampling.log import Log
from benchplan._sampling.sampler import sample

# No retry can mend errors of these kinds.
_HOPELESS = ("setup", "golden", "device_fault")


class Outcome(NamedTuple):
    verdict: Verdict
    attempts: int = 1
    flaky: bool = False


def make_attempts(job: Job, shard: int, stage: Stage, hardware: str, log: Log) -> Outcome:
    experiment, root = job.experiment, job.installed["treatment"].root
    if stage.unfit:
        raise InputError("; ".join(stage.unfit))
    stored = stored_files(experiment, shard, job.golden)
    if "named_outputs" not in stored and (folder := labelled_goldens(job, shard)):
        stored["named_outputs"] = folder
    label, places = job.request.label, job.request.places
    references = read_references(experiment, stored, root, label, hardware, places)
    earlier: list[str] = []
    while True:
        observer = CaseObserver(experiment, job.scratch / LOG_FILE, stored)
        launcher = Launcher(experiment, stage.commands, observer, log, watch=stage.watch)
        sample(experiment, launcher, CaseReferee(experiment, references))
        if experiment.purpose == "compare" and not earlier:
            _require_control(experiment, launcher, stage)
        examine_sides(experiment, launcher, stage.commands, stored)
        verdict = judge(experiment, launcher.observations, references, shard)
        failed = status_of(verdict.findings) in ("FAIL", "ERROR")
        hopeless = any(f.severity == "error" and f.kind in _HOPELESS for f in verdict.findings)
        # An answer that is wrong now and then is wrong.
        hopeless |= any(f.severity == "failure" and f.kind in WRONG_KINDS for f in verdict.findings)
        if not failed or hopeless or len(earlier) == experiment.retry:
            break
        earlier.append(f"attempt {len(earlier) + 1} failed: {verdict.reason}")
        log.say(f"{earlier[-1]}; trying again")
    verdict.findings += stage.warnings
    verdict.findings += [Finding("note", "flaky", message) for message in earlier]
    return Outcome(verdict, len(earlier) + 1, flaky=bool(earlier) and not failed)


def _require_control(experiment: Experiment, launcher: Launcher, stage: Stage) -> None:
    """Raises NoControlError if the other commit's side cannot start, or gives nothing, even alone.

    One that ran once, or that only trips over the treatment, is a control that failed.
    """
    launches = {
        side: [item for item in launcher.observations if item.side == side]
        for side in experiment.sides
    }
    has_series = any(item.measured.series for item in launches["treatment"])

    def problem(item: Observation) -> str:
        if fault := launch_fault(experiment, item):
            return "" if fault.severity == "excused" else fault.message.removeprefix(CONTROL_FAILED)
        has_outputs = (stage.commands["control"].results / OUTPUTS_FOLDER).is_dir()
        return (
            "it gives no series" if has_series and not (item.measured.series or has_outputs) else ""
        )

    if not launches["control"] or not all(map(problem, launches["control"])):
        return
    last = launches["control"][-1]
    if last.ending.cut_short:
        # The two sides share the time, so the one that ran out of it need not be at fault.
        others = sum(item.launch.elapsed for item in launches["treatment"])
        if last.ending.how == "timeout" and not last.launch.turns and last.launch.elapsed > others:
            raise NoControlError(problem(last))
    elif not any(launch_fault(experiment, item) for item in launches["treatment"]):
        alone = launcher.launch("control", warmup=True)
        if not alone.ending.cut_short and (why := problem(alone)):
            raise NoControlError(why)
