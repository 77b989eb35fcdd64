"""Runs one shard of a job: leases, attempts, and the report that is written whatever happens."""

from __future__ import annotations

import contextlib
import signal
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from types import FrameType

from benchplan._base.atomic import write_json
from benchplan._base.errors import InputError
from benchplan._base.scratch import remove
from benchplan._judge.case import judge_case
from benchplan._judge.plaidml import judge_outputs
from benchplan._model.report import LOG_FILE, REPORT_FILE, Report
from benchplan._model.verdict import Finding, status_of
from benchplan._runner import preparation
from benchplan._runner.job import ControlError, Job, NotMeasuredError
from benchplan._runner.launcher import Launcher
from benchplan._runner.record import new_report, redact, shown_variables
from benchplan._runner.sampling import sample, warm_up
from benchplan._sampling import host
from benchplan._sampling.log import Log, Redactor

_WORK, _CONTROL = ".launch", "control"
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_STOPPED = "stopped by a signal; if Bazel's limit was reached, raise --test_timeout"


class _Stopped(BaseException):
    """Ctrl-C, or the SIGTERM that Bazel sends at its own time limit and when it is interrupted."""


def run_job(job: Job, shard: int, out: Path) -> Report:
    """Empties `out`, then leaves report.json, the log and the workload's files in it."""
    started = time.monotonic()
    out.mkdir(parents=True, exist_ok=True)
    for path in [out / REPORT_FILE, *out.iterdir()]:
        remove(path)
    report = new_report(job.case, shard, job.label)
    report.inputs, report.reproduce, report.stamp = job.inputs, job.reproduce, job.stamp
    redactor = Redactor(preparation.passed_variables(job).values())
    excusable = True
    with (out / LOG_FILE).open("wb") as stream:
        log = Log([sys.stdout.buffer, stream], redactor)
        try:
            with _stoppable(job), prepared(job, report, out / _WORK, log) as launchers:
                report = _attempts(job, report, launchers, log)
        except (InputError, OSError) as error:
            report.findings.append(Finding("error", "setup", str(error)))
        except (_Stopped, Exception) as error:
            # Neither says anything of the workload, and Bazel would cache an excused result.
            excusable = report.soft_fail = False
            report.findings.append(Finding("error", "crash", _describe_abort(error, log)))
        with contextlib.suppress(OSError):
            log.finish()
    _tidy_paths(report, job, out)
    redact(report, redactor)
    try:
        _keep_results(report, out)
    except OSError as error:
        report.findings.append(Finding("error", "result", f"the results cannot be kept: {error}"))
    report.status = status_of(report.findings, job.case.criteria.skip and excusable)
    report.hardware = host.hardware(report.host, report.device)
    report.log_tail = log.tail()
    report.elapsed = round(time.monotonic() - started, 3)
    write_json(out / REPORT_FILE, report.to_json())
    return report


@contextlib.contextmanager
def prepared(job: Job, report: Report, work: Path, log: Log) -> Iterator[list[Launcher]]:
    """Yields the treatment's launcher, then the control's if there is one, under the lease."""
    prefix = preparation.unpacked_environment(job)
    report.packages = preparation.package_versions(prefix, job.treatment)
    sides = {"treatment": job.treatment, **({_CONTROL: job.control} if job.control else {})}
    variables = {
        name: preparation.side_variables(job, side, prefix, job.scratch / f"{name}{report.shard}")
        for name, side in sides.items()
    }
    with preparation.leased(job, report, log) as devices:
        report.hardware = host.hardware(report.host, report.device)
        launchers = [
            Launcher(job, side, report.shard, {**variables[name], **devices}, work / name, log)
            for name, side in sides.items()
        ]
        report.command = launchers[0].argv
        report.env = shown_variables(job.case, launchers[0].variables, devices)
        yield launchers


def _attempts(job: Job, blank: Report, launchers: list[Launcher], log: Log) -> Report:
    earlier: list[str] = []
    while True:
        report = replace(blank, findings=[], attempts=len(earlier) + 1)
        try:
            _attempt(job, report, launchers, log)
        except NotMeasuredError as stop:
            report.findings.append(stop.finding)
        failed = status_of(report.findings) in ("FAIL", "ERROR")
        errors = {finding.kind for finding in report.findings if finding.severity == "error"}
        hopeless = not errors.isdisjoint(("setup", "golden"))
        if not failed or hopeless or len(earlier) == job.case.retry:
            break
        earlier.append(f"attempt {report.attempts} failed: {report.reason}")
        log.say(f"{earlier[-1]}; trying again")
    report.flaky = bool(earlier) and not failed
    report.findings += [Finding("note", "flaky", message) for message in earlier]
    return report


def _attempt(job: Job, report: Report, launchers: list[Launcher], log: Log) -> None:
    case, treatment = job.case, launchers[0]
    deadline = time.monotonic() + case.timeout_minutes * 60
    treatment.crash = None
    against_control = case.criteria.control_outputs and job.control is not None
    try:
        _measure(job, report, launchers, deadline, log)
    except ControlError as stop:
        if stop.finding.severity != "excused":
            raise
        # What the control is known to do must not excuse what the treatment does.
        report.series, against_control = treatment(deadline).series, False
        report.findings.append(stop.finding)
    judge_case(report, case, treatment.results, job.golden, job.treatment.root)
    if against_control:
        precision = case.criteria.precision.replace("untested", "high")
        criteria = replace(case.criteria, precision=precision)
        report.findings += judge_outputs(
            launchers[1].results, treatment.results, criteria, _CONTROL
        )
    # Where no model is named, a known failure cannot show that the table was finished.
    harmless = ("note", "excused") if "*" in case.accuracy.models else ("note",)
    explained = any(f.kind == "accuracy" and f.severity not in harmless for f in report.findings)
    if treatment.crash and not explained:
        report.findings.append(treatment.crash)


def _measure(
    job: Job, report: Report, launchers: list[Launcher], deadline: float, log: Log
) -> None:
    case = job.case
    paired = job.control is not None and case.criteria.timing
    warm_up(case, launchers if paired else launchers[:1], deadline)
    if paired:
        from benchplan._runner.paired import run_pairs

        run_pairs(report, case, launchers[0], launchers[1], deadline, log)
        return
    measured = sample(case, launchers[0], deadline)
    report.series, report.checks = measured.series, measured.checks
    if job.control and case.criteria.control_outputs:
        launchers[1](deadline)


def _describe_abort(error: BaseException, log: Log) -> str:
    if isinstance(error, _Stopped):
        return _STOPPED
    import traceback

    log.say(traceback.format_exc())
    return f"benchplan itself failed with {error!r}; the log has the traceback"


def _tidy_paths(report: Report, job: Job, out: Path) -> None:
    """Makes messages name files where the user will find them."""
    places = {
        out / _WORK / "treatment": out,
        out / _WORK / _CONTROL: out / _CONTROL,
        job.scratch / LOG_FILE: "the workload's output",
    }
    for finding in report.findings:
        for was, now in places.items():
            finding.message = finding.message.replace(str(was), str(now))


def _keep_results(report: Report, out: Path) -> None:
    treatment, control = out / _WORK / "treatment", out / _WORK / _CONTROL
    if control.is_dir():
        control.rename(out / _CONTROL)
    for path in list(treatment.iterdir()) if treatment.is_dir() else ():
        taken = path.name == REPORT_FILE or (out / path.name).exists()
        path.rename(out / (f"workload-{path.name}" if taken else path.name))
    remove(out / _WORK)
    if report.format == "profiler" and report.series:
        from benchplan._formats.op_summary_writer import write_op_summaries

        write_op_summaries(report.series, out)


@contextlib.contextmanager
def _stoppable(job: Job) -> Iterator[None]:
    """Raises _Stopped on a signal, and at once for the job's later shards."""
    marker = job.scratch / "stopped"
    if marker.exists():
        raise _Stopped

    def stop(_number: int, _frame: FrameType | None) -> None:
        # A signal often comes twice, directly and through a wrapper. The report must outlast that.
        for number in _STOP_SIGNALS:
            before[number] = signal.SIG_IGN
            signal.signal(number, signal.SIG_IGN)
        raise _Stopped

    before = {number: signal.getsignal(number) for number in _STOP_SIGNALS}
    try:
        for number in _STOP_SIGNALS:
            signal.signal(number, stop)
        yield
    except _Stopped:
        marker.touch()
        raise
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
