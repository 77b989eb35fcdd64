"""Runs a build against itself, to see how small a change this machine can detect."""

from __future__ import annotations

import math
import sys

from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._base.markup import printable_line
from benchplan._base.scratch import scratch_folder
from benchplan._gate.calibration import detectable_slowdown
from benchplan._judge.launches import launch_fault
from benchplan._judge.soundness import flaws
from benchplan._model.case import Case
from benchplan._model.matching import identity, selected
from benchplan._model.obligations import TIMING
from benchplan._model.observation import Observation
from benchplan._model.report import LOG_FILE
from benchplan._model.series import Series
from benchplan._model.statistics import percentile
from benchplan._model.units import conversion
from benchplan._runner.job import Request, build_job
from benchplan._runner.observing import CaseObserver
from benchplan._runner.preparation import passed_variables, prepared
from benchplan._sampling.launcher import Launcher
from benchplan._sampling.log import Log, Redactor

DEFAULT_PAIRS = 30


class NotMeasuredError(Exception):
    """A launch gave nothing to calibrate with. The text has the end of its output, and why."""


def calibrate(request: Request, pairs: int) -> list[str]:
    """Returns a line for each series."""
    case = request.case
    case = replace(
        case,
        control=None,
        criteria=replace(case.criteria, timing=True, outputs=False, results_optional=False),
        timeout_minutes=case.timeout_minutes * pairs,
    )
    redactor = Redactor(passed_variables(case).values())
    try:
        launches = _launches(replace(request, case=case), 2 * pairs, redactor)
        series_list: dict[object, list[Series]] = {}
        for launch in launches:
            for series in selected(launch.measured.series, case.reading.metrics):
                series_list.setdefault(identity(series), []).append(series)
        lines = [_describe(parts, case, len(series_list)) for parts in series_list.values()]
    except InputError as error:
        raise InputError(redactor.message(str(error))) from None
    except ValueError as error:  # A unit changed.
        raise NotMeasuredError(redactor.message(f"{case.id.name}: {error}")) from None
    return [printable_line(redactor.text(line)) for line in lines]


def _launches(request: Request, count: int, redactor: Redactor) -> list[Observation]:
    case, log = request.case, Log(redactor)
    with scratch_folder() as scratch:
        job = build_job(request, scratch)
        with prepared(job, 0, scratch / "out", log) as stage:
            observer = CaseObserver(case, scratch / LOG_FILE, None)
            launcher = Launcher(case, stage.commands, observer, log)
            for number in range(1 - case.sampling.warmup, count + 1):
                if problem := _problem(case, launcher.launch("treatment", warmup=number < 1)):
                    reason = printable_line(redactor.message(f"{case.id.name}: {problem}"))
                    raise NotMeasuredError(f"{log.tail()}\n{reason}")
                if number >= 1:
                    print(f"launch {number} of {count}", file=sys.stderr, flush=True)
    return launcher.observations[case.sampling.warmup :]


def _problem(case: Case, observation: Observation) -> str:
    for finding in (launch_fault(case, observation), *flaws(case, observation).values()):
        if finding:
            return finding.message
    return "" if selected(observation.measured.series, case.reading.metrics) else TIMING.unmet


def _describe(parts: list[Series], case: Case, series_count: int) -> str:
    title, unit = parts[0].title, parts[0].unit
    values = [(part.typical or 0) * conversion(part.unit, unit) for part in parts]
    first, second = values[0 : len(values) - 1 : 2], values[1::2]
    if not first:
        return f"{title}: given by one launch only"
    median = f"{title}: median {percentile(sorted(values), 50):.4g} {unit}"
    if min(values) <= 0:
        return f"{median}; it is not always above 0, so its noise is no ratio"
    steps = sorted(abs(math.log(a / b)) for a, b in zip(first, second, strict=True))
    smallest = detectable_slowdown(
        first,
        second,
        tolerance=case.criteria.tolerance,
        false_alarm_rate=case.criteria.false_alarm_rate / series_count,
        max_pairs=case.sampling.max_pairs,
    )
    detects = f"{smallest - 1:.1%}" if smallest else "none up to 10x"
    return (
        f"{median}; noise {math.expm1(percentile(steps, 50)):.1%} between launches "
        f"({math.expm1(percentile(steps, 90)):.1%} at the 90th percentile); "
        f"smallest slowdown detected in {case.sampling.max_pairs} pairs: {detects}"
    )
