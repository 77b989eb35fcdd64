"""Judges files that a workload has already written, as one launch."""

from __future__ import annotations

from pathlib import Path

from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._formats.format import FORMATS
from benchplan._formats.launches import reads_output
from benchplan._judge.case import judge
from benchplan._model.case import Case
from benchplan._model.case_id import shard_in
from benchplan._model.experiment import Experiment
from benchplan._model.observation import Ending, Launch
from benchplan._model.report import CONTROL_FOLDER, LOG_FILE, Report
from benchplan._runner.base import base_of, with_waivers_checked
from benchplan._runner.observing import CaseObserver
from benchplan._runner.record import new_report, with_verdict
from benchplan._runner.references import read_references, stored_files


def judge_folder(case: Case, results: Path, golden: Path) -> Report:
    if not FORMATS.get(case.reading.format).in_files:
        raise InputError(f"{case.id.name} times its own launch; use `benchplan run`")
    if case.control and (results / CONTROL_FOLDER).is_dir() and reads_output(case.reading, results):
        message = "it mixes the output of both sides; use `benchplan run`"
        raise InputError.at(results / LOG_FILE, None, message)
    if case.compares_control_outputs and not (results / CONTROL_FOLDER).is_dir():
        message = "`compare_outputs` needs the control's files here; use `benchplan run`"
        raise InputError.at(results / CONTROL_FOLDER, None, message)
    shard = shard_in(results.name) or 0
    # There is no control to launch, so timing is held against the stored reference. And with no
    # exit code to go by, only its results show that anything ran.
    planned = Experiment.of(case)
    alone = replace(planned, control=None, criteria=replace(case.criteria, results_optional=False))
    report = new_report(alone, shard if shard < case.shards else 0, case.label)
    alone = with_waivers_checked(alone, golden, {})
    report.hardware = ""  # The folder may come from any machine.
    stored = stored_files(alone, report.shard, golden)
    observer, theirs = CaseObserver(planned, results / LOG_FILE, stored), results / CONTROL_FOLDER
    if theirs.is_dir():
        observer.adopt_control(theirs)
    observation = observer.observe(Launch(), Ending(), results)
    references = read_references(alone, stored, Path(), case.label, report.hardware)
    verdict = judge(alone, [observation], references, report.shard)
    report = with_verdict(report, verdict)
    return replace(report, base=base_of(alone, golden) if report.is_worse else {})
