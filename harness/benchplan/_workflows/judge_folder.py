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
from benchplan._model.observation import Ending, Launch
from benchplan._model.report import CONTROL_FOLDER, LOG_FILE, Report
from benchplan._model.verdict import Finding
from benchplan._runner.base import Base
from benchplan._runner.observing import CaseObserver
from benchplan._runner.record import new_report, with_verdict
from benchplan._runner.references import read_references, stored_files


def judge_folder(case: Case, results: Path, golden: Path) -> Report:
    if not FORMATS.get(case.reading.format).in_files:
        raise InputError(f"{case.id.name} times its own launch; use `benchplan run`")
    if case.control and (results / CONTROL_FOLDER).is_dir() and reads_output(case.reading, results):
        message = "it mixes the output of both sides; use `benchplan run`"
        raise InputError.at(results / LOG_FILE, None, message)
    shard = shard_in(results.name) or 0
    # There is no control to launch, so timing is held against the stored reference. And with no
    # exit code to go by, only its results show that anything ran.
    alone = replace(case, control=None, criteria=replace(case.criteria, results_optional=False))
    report = new_report(alone, shard if shard < case.shards else 0, case.label)
    base = Base(alone, None, golden)
    alone = base.with_waivers_checked()
    report.hardware = ""  # The folder may come from any machine.
    stored = stored_files(alone, report.shard, golden)
    observer, theirs = CaseObserver(case, results / LOG_FILE, stored), results / CONTROL_FOLDER
    if theirs.is_dir():
        observer.adopt_control(theirs)
    observation = observer.observe(Launch(), Ending(), results)
    references = read_references(alone, stored, Path(), case.label, report.hardware)
    verdict = judge(alone, [observation], references, report.shard)
    if case.compares_control_outputs and not theirs.is_dir():
        message = f"`compare_outputs` was not judged: there is no {theirs}"
        verdict.findings.append(Finding("note", "pattern", message))
    report = with_verdict(report, verdict)
    return replace(report, base=base.parts if report.is_worse else {})
