"""Runs the shards of a case, and leaves a report for each whatever happens."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from benchplan._base.atomic import write_json
from benchplan._base.errors import InputError
from benchplan._base.markup import printable_lines
from benchplan._base.scratch import scratch_folder
from benchplan._formats.format import FORMATS
from benchplan._judge.case import judge, unmeasured
from benchplan._model.references import References
from benchplan._model.report import LOG_FILE, REPORT_FILE, Report
from benchplan._model.verdict import Finding
from benchplan._runner import folder
from benchplan._runner.attempts import make_attempts
from benchplan._runner.base import Base
from benchplan._runner.differences import changed_packages, environment_notes
from benchplan._runner.job import Job, Request, build_job
from benchplan._runner.preparation import passed_variables, prepared
from benchplan._runner.record import closing_lines, new_report, redacted, with_verdict
from benchplan._runner.stopping import Stopped, Stopper
from benchplan._sampling import host
from benchplan._sampling.log import Log, Redactor

STOPPED = "stopped by a signal; if Bazel's limit was reached, raise --test_timeout"


def run_case(request: Request, shards: Sequence[int], out: Path, show_out: bool) -> list[Report]:
    """Empties `out`, then leaves there each shard's report.json, log and files.

    A case that cannot start raises InputError, after its reports have said so.
    """
    folders = {shard: out / f"shard_{shard}" if len(shards) > 1 else out for shard in shards}
    reports = []
    with folder.emptied(out), scratch_folder() as scratch:
        try:
            job = None if request.case.mistakes else build_job(request, scratch)
        except (InputError, OSError) as error:
            refusal = unmeasured(request.case, [Finding("error", "setup", str(error))], False)
            for shard, place in folders.items():
                _write(with_verdict(_blank_report(request, shard), refusal), place)
            raise
        if job and job.case.paired:
            from benchplan._runner.identical import marked_if_identical

            job = marked_if_identical(job)
        if job:
            control = job.sides.get("control")
            base = Base(job.case, control.files if control else None, job.golden)
            job = replace(job, request=replace(job.request, case=base.with_waivers_checked()))
        stopper = Stopper()
        for shard, place in folders.items():
            report = _blank_report(request, shard)
            if job is None:
                report = with_verdict(report, judge(request.case, [], References()))
            else:
                report = _run_shard(job, report, place, stopper)
                report.base = base.parts if report.is_worse else {}
            _write(report, place)
            if job and job.case.paired and "crash" in {item.kind for item in report.findings}:
                # The workload's output has not been shown.
                print(printable_lines(report.log_tail.splitlines()))
            print(closing_lines(report, place if show_out else None), flush=True)
            reports.append(report)
    return reports


def _blank_report(request: Request, shard: int) -> Report:
    report = new_report(request.case, shard, request.label)
    return replace(report, inputs=request.inputs, reproduce=request.reproduce, stamp=request.stamp)


def _write(report: Report, out: Path) -> None:
    write_json(out / REPORT_FILE, report.to_json())


def _run_shard(job: Job, report: Report, out: Path, stopper: Stopper) -> Report:
    started, case = time.monotonic(), job.case
    redactor = Redactor(passed_variables(case).values())
    out.mkdir(exist_ok=True)
    with (out / LOG_FILE).open("wb") as stream:
        log = Log(redactor, sys.stdout.buffer, stream, marked=case.paired)
        try:
            with stopper.stoppable(), prepared(job, report.shard, out / folder.WORK, log) as stage:
                report.command, report.env = stage.commands["treatment"].argv, stage.shown_variables
                report.device, report.packages = stage.device, stage.packages["treatment"]
                report.changed_packages = changed_packages(stage.packages)
                report.hardware = host.hardware(report.host, stage.device)
                outcome = make_attempts(job, report.shard, stage, report.hardware, log)
                if case.explain_minutes and outcome[0].status in ("FAIL", "ERROR"):
                    from benchplan._runner.explaining import explain_red

                    report.explanation = explain_red(case, stage, outcome[0], out, log)
            verdict, report.attempts, report.flaky = outcome
        except (InputError, OSError) as error:
            verdict = unmeasured(case, [Finding("error", "setup", str(error))])
        except (Stopped, Exception) as error:
            # Neither says anything of the workload, and Bazel would cache an excused result.
            abort = Finding("error", "crash", _describe_abort(error, log))
            verdict = unmeasured(case, [abort], excusable=False)
        with contextlib.suppress(OSError):
            log.finish()
    verdict.findings += environment_notes(case, report.changed_packages)
    verdict.findings = [_with_final_paths(finding, job, out) for finding in verdict.findings]
    report = redacted(with_verdict(report, verdict), redactor)
    try:
        folder.keep_results(out)
        FORMATS.get(case.reading.format).write_summaries(report.series, out)
    except OSError as error:
        lost = Finding("error", "result", f"the results cannot be kept: {error}")
        report = replace(report, status="ERROR", findings=[*report.findings, lost])
    return replace(report, log_tail=log.tail(), elapsed=round(time.monotonic() - started, 3))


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
    for was, now in folder.final_places(out).items():
        message = message.replace(str(was), str(now))
    return replace(finding, message=message)
