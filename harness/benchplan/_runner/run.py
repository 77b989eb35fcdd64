"""Runs the shards of a case, and leaves a report for each whatever happens."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from benchplan._base.atomic import write_json
from benchplan._base.errors import InputError, described
from benchplan._base.markup import printable_lines
from benchplan._base.scratch import scratch_folder
from benchplan._formats.format import FORMATS
from benchplan._judge.case import judge, unmeasured
from benchplan._judge.launches import CONTROL_FAILED, launch_fault
from benchplan._judge.referee import CaseReferee
from benchplan._model.experiment import NO_CONTROL, Experiment
from benchplan._model.observation import Observation
from benchplan._model.outputs import OUTPUTS_FOLDER
from benchplan._model.report import LOG_FILE, REPORT_FILE, Report
from benchplan._model.verdict import WRONG_KINDS, Finding, Verdict, status_of
from benchplan._runner import record
from benchplan._runner.base import base_of, with_waivers_checked
from benchplan._runner.job import SIDE_FOLDERS, Job, NoControlError, Request, build_job
from benchplan._runner.observing import CaseObserver, examine_sides
from benchplan._runner.preparation import Stage, passed_variables, prepared
from benchplan._runner.record import (
    changed_packages,
    closing_lines,
    new_report,
    package_notes,
    redacted,
    with_verdict,
)
from benchplan._runner.references import labelled_goldens, read_references, stored_files
from benchplan._runner.stopping import Stopped, Stopper
from benchplan._sampling import host
from benchplan._sampling.launcher import Launcher
from benchplan._sampling.log import Log, Redactor
from benchplan._sampling.sampler import sample
from benchplan._wheels.venv import has_unused_wheels

STOPPED = "stopped by a signal; if Bazel's limit was reached, raise --test_timeout"
_UNFINISHED = "the run did not finish: it was killed, or is still going; run it again"

# No retry can mend errors of these kinds.
_HOPELESS = ("setup", "golden", "device_fault")


def run_case(request: Request, shards: Sequence[int], out: Path, show_out: bool) -> list[Report]:
    """Empties `out`, then leaves there each shard's report.json, log and files.

    A case that cannot start raises InputError, after its reports have said so.
    """
    folders = {shard: out / f"shard_{shard}" if len(shards) > 1 else out for shard in shards}
    reports = []

    def refuse(finding: Finding) -> None:
        verdict = unmeasured(request.experiment, [finding], excusable=False)
        for shard, place in folders.items():
            _write(with_verdict(_blank_report(request, shard), verdict), place)

    with record.emptied(out), scratch_folder() as scratch:
        refuse(Finding("error", "crash", _UNFINISHED))
        try:
            job = _with_sides_compared(build_job(request, scratch))
        except (InputError, OSError) as error:
            refuse(_setup_error(error))
            raise
        stopper = Stopper()
        for shard, place in folders.items():
            report = _run_shard(job, _blank_report(request, shard), place, stopper)
            report.base = base_of(job.experiment, job.golden) if report.is_worse else {}
            if job.experiment.paired and (control := job.experiment.control):
                report.control_digest = control.apart_from(job.experiment.treatment).digest
            _write(report, place)
            if job.experiment.paired and "crash" in {item.kind for item in report.findings}:
                # The workload's output has not been shown.
                print(printable_lines(report.log_tail.splitlines()))
            print(closing_lines(report, place if show_out else None), flush=True)
            reports.append(report)
    return reports


def _with_sides_compared(job: Job) -> Job:
    """Finds out whether the control is the treatment's own build, and which waivers hold."""
    experiment = with_waivers_checked(job.experiment, job.golden, job.installed)
    control = experiment.control
    # Any other control is what its author wants launched, even if it is the treatment.
    if control and experiment.paired and (experiment.against_commit or control.build.package):
        experiment = replace(experiment, identical=control.digest == experiment.treatment.digest)
    return replace(job, experiment=experiment)


def _setup_error(error: InputError | OSError) -> Finding:
    kind = NO_CONTROL if isinstance(error, NoControlError) else "setup"
    return Finding("error", kind, described(error))


def _blank_report(request: Request, shard: int) -> Report:
    report = new_report(request.experiment, shard, request.label)
    return replace(report, inputs=request.inputs, reproduce=request.reproduce, stamp=request.stamp)


def _write(report: Report, out: Path) -> None:
    write_json(out / REPORT_FILE, report.to_json())


def _run_shard(job: Job, report: Report, out: Path, stopper: Stopper) -> Report:
    started, experiment = time.monotonic(), job.experiment
    redactor = Redactor(passed_variables(experiment).values())
    out.mkdir(exist_ok=True)
    with (out / LOG_FILE).open("wb") as stream:
        log = Log(redactor, sys.stdout.buffer, stream, marked=experiment.paired)
        try:
            with stopper.stoppable(), prepared(job, report.shard, out / record.WORK, log) as stage:
                report.command, report.env = stage.commands["treatment"].argv, stage.shown_variables
                report.device, report.packages = stage.device, stage.packages["treatment"]
                report.changed_packages = changed_packages(stage.packages)
                report.hardware = host.hardware(report.host, stage.device)
                outcome = make_attempts(job, report.shard, stage, report.hardware, log)
                if experiment.explain_minutes and outcome[0].status in ("FAIL", "ERROR"):
                    from benchplan._runner.explaining import explain_red

                    report.explanation = explain_red(experiment, stage, outcome[0], out, log)
            verdict, report.attempts, report.flaky = outcome
            if not verdict.red and (unused := _unused_wheels(job, report.shard)):
                judged = unmeasured(experiment, [*unused, *verdict.findings])
                verdict = replace(
                    verdict, status=judged.status, findings=[*unused, *verdict.findings]
                )
        except (InputError, OSError) as error:
            verdict = unmeasured(experiment, [_setup_error(error)])
        except (Stopped, Exception) as error:
            # Neither says anything of the workload, and Bazel would cache an excused result.
            abort = Finding("error", "crash", _describe_abort(error, log))
            verdict = unmeasured(experiment, [abort], excusable=False)
        with contextlib.suppress(OSError):
            log.finish()
    verdict.findings += package_notes(report.changed_packages)
    verdict.findings = [_with_final_paths(finding, job, out) for finding in verdict.findings]
    report = redacted(with_verdict(report, verdict), redactor)
    try:
        record.keep_results(out)
        FORMATS.get(experiment.reading.format).write_summaries(report.series, out)
    except OSError as error:
        lost = Finding("error", "result", f"the results cannot be kept: {error}")
        report = replace(report, status="ERROR", findings=[*report.findings, lost])
    return replace(report, log_tail=log.tail(), elapsed=round(time.monotonic() - started, 3))


def _unused_wheels(job: Job, shard: int) -> list[Finding]:
    """What was measured in their place is then the same code for every build."""
    if not has_unused_wheels(job.scratch / f"{SIDE_FOLDERS['treatment']}{shard}" / "venv"):
        return []
    wheels = ", ".join(job.experiment.treatment.build.wheels)
    message = (
        f"the workload never imported anything from {wheels}; "
        "import the package by the name that its wheel installs, or remove it from `wheels`"
    )
    return [Finding("error", "setup", message)]


def _describe_abort(error: BaseException, log: Log) -> str:
    if isinstance(error, Stopped):
        return STOPPED
    import traceback

    for line in traceback.format_exc().splitlines():
        log.say(line)
    return f"benchplan itself failed with {error!r}; the log has the traceback"


def _with_final_paths(finding: Finding, job: Job, out: Path) -> Finding:
    """Makes a message name files where the user will find them."""
    message = finding.message.replace(str(job.scratch / LOG_FILE), "the workload's output")
    for was, now in record.final_places(out).items():
        message = message.replace(str(was), str(now))
    return replace(finding, message=message)


class Attempts(NamedTuple):
    verdict: Verdict
    attempts: int = 1
    flaky: bool = False


def make_attempts(job: Job, shard: int, stage: Stage, hardware: str, log: Log) -> Attempts:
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
    return Attempts(verdict, len(earlier) + 1, flaky=bool(earlier) and not failed)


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
