"""Runs a build against itself, to see how small a change this machine can detect."""

from __future__ import annotations

import math
import sys
import time
from dataclasses import replace

from benchplan._base.errors import InputError
from benchplan._gate.calibration import detectable_slowdown
from benchplan._model.case import Case
from benchplan._model.statistics import percentile
from benchplan._runner.job import Job, NotMeasuredError
from benchplan._runner.paired import Sampler
from benchplan._runner.preparation import passed_variables
from benchplan._runner.record import new_report
from benchplan._runner.run import prepared
from benchplan._runner.sampling import warm_up
from benchplan._sampling.log import Log, Redactor

DEFAULT_PAIRS = 30


def calibrate(job: Job, pairs: int) -> int:
    """Prints a line for each series. Returns the exit code."""
    case = replace(job.case, criteria=replace(job.case.criteria, timing=True))
    job = replace(job, case=case, control=None)
    redactor = Redactor(passed_variables(job).values())
    log = Log([], redactor)
    deadline = time.monotonic() + case.timeout_minutes * 60 * pairs
    sampler = Sampler(case, deadline)
    samples = []
    try:
        with prepared(job, new_report(case, 0, job.label), job.scratch / "out", log) as launchers:
            warm_up(case, launchers, deadline)
            for launch in range(2 * pairs):
                samples.append(sampler(launchers[0], []))
                print(f"launch {launch + 1} of {2 * pairs}", file=sys.stderr, flush=True)
    except InputError as error:
        raise InputError(redactor.message(str(error))) from None
    except (NotMeasuredError, ValueError) as error:
        print(f"{log.tail()}\n{case.name}: {redactor.message(str(error))}", file=sys.stderr)
        return 1
    for key, series in sampler.known.items():
        values = [sample[key] for sample in samples if key in sample]
        description = _describe(values, series.unit, case, len(sampler.known))
        print(f"{redactor.text(series.title)}: {description}")
    return 0


def _describe(values: list[float], unit: str, case: Case, series_count: int) -> str:
    first, second = values[0 : len(values) - 1 : 2], values[1::2]
    if not first:
        return "given by one launch only"
    steps = sorted(abs(math.log(a / b)) for a, b in zip(first, second, strict=True))
    smallest = detectable_slowdown(
        first,
        second,
        tolerance=case.criteria.series_tolerance,
        false_alarm_rate=case.criteria.false_alarm_rate / series_count,
        max_pairs=case.sampling.max_pairs,
    )
    detects = f"{smallest - 1:.1%}" if smallest else "none up to 10x"
    return (
        f"median {percentile(sorted(values), 50):.4g} {unit}; "
        f"noise {math.expm1(percentile(steps, 50)):.1%} between launches "
        f"({math.expm1(percentile(steps, 90)):.1%} at the 90th percentile); "
        f"smallest slowdown detected in {case.sampling.max_pairs} pairs: {detects}"
    )
