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
from benchplan._model.invocation import SIDE_VARIABLE
from benchplan._model.matching import identity, selected
from benchplan._model.obligations import TIMING
from benchplan._model.observation import Observation, SideName
from benchplan._model.report import LOG_FILE
from benchplan._model.series import Series
from benchplan._model.statistics import MEDIAN, level, percentile
from benchplan._model.units import conversion
from benchplan._runner.job import Request, build_job
from benchplan._runner.observing import CaseObserver
from benchplan._runner.preparation import passed_variables, prepared
from benchplan._sampling.command import Command
from benchplan._sampling.launcher import Launcher
from benchplan._sampling.log import Log, Redactor
from benchplan._workflows.calibration_noise import consecutive_pairs, noise_of, recommendation

DEFAULT_PAIRS = 30


class NotMeasuredError(Exception):
    """A launch gave nothing to calibrate with. The text has the end of its output, and why."""


def calibrate(request: Request, pairs: int, case_rate: float) -> list[str]:
    """Returns a line for each series, and one more if another `launch_statistic` is quieter.

    `case_rate` is the case's share of the run's false-alarm rate.
    """
    case = _against_itself(request.case, pairs, case_rate)
    redactor = Redactor(passed_variables(case).values())
    try:
        launches = _launches(replace(request, case=case), 2 * pairs, redactor)
        by_identity: dict[object, list[Series]] = {}
        for launch in launches:
            for series in selected(case.series_in(launch), case.reading.metrics):
                by_identity.setdefault(identity(series), []).append(series)
        series_list = list(by_identity.values())
        lines = [_describe(parts, case, len(series_list)) for parts in series_list]
        lines += recommendation(case, series_list, len(launches))
    except InputError as error:
        raise InputError(redactor.message(str(error))) from None
    except ValueError as error:  # A unit changed, or a summary lacks the statistic.
        raise NotMeasuredError(redactor.message(f"{case.id.name}: {error}")) from None
    return [printable_line(redactor.text(line)) for line in lines]


def _against_itself(case: Case, pairs: int, case_rate: float) -> Case:
    criteria = replace(
        case.criteria, timing=True, outputs=False, control_outputs=False, results_optional=False
    )
    minutes = case.timeout_minutes * pairs
    case = replace(case, control=case.treatment, criteria=criteria, timeout_minutes=minutes)
    case = case.sharing(case_rate)
    # Where the sides are not alive at once, one can stand for both.
    return case if case.takes_turns else replace(case, control=None)


def _launches(request: Request, count: int, redactor: Redactor) -> list[Observation]:
    case, log = request.case, Log(redactor)
    sides: list[SideName] = ["treatment", "control"] if case.takes_turns else ["treatment"]
    measured: list[Observation] = []
    with scratch_folder() as scratch:
        job = build_job(request, scratch)
        with prepared(job, 0, scratch / "out", log) as stage:
            commands = {side: _as_treatment(command) for side, command in stage.commands.items()}
            launcher = Launcher(case, commands, CaseObserver(case, scratch / LOG_FILE, {}), log)
            for number in range(-case.sampling.warmup, count // len(sides)):
                observations = launcher.launch_together(sides, warmup=number < 0)
                for observation in observations:
                    if problem := _problem(case, observation):
                        reason = printable_line(redactor.message(f"{case.id.name}: {problem}"))
                        raise NotMeasuredError(f"{log.tail()}\n{reason}")
                if number >= 0:
                    measured += observations
                    print(f"launch {len(measured)} of {count}", file=sys.stderr, flush=True)
    return measured


def _as_treatment(command: Command) -> Command:
    """A workload may choose its build by this variable."""
    return replace(command, variables={**command.variables, SIDE_VARIABLE: "1"})


def _problem(case: Case, observation: Observation) -> str:
    observation = replace(observation, launch=replace(observation.launch, side="treatment"))
    for finding in (launch_fault(case, observation), *flaws(case, observation).values()):
        if finding:
            return finding.message
    return "" if selected(case.series_in(observation), case.reading.metrics) else TIMING.unmet


def _describe(parts: list[Series], case: Case, series_count: int) -> str:
    title, unit, statistic = parts[0].title, parts[0].unit, case.criteria.launch_statistic
    if any(level(part, statistic) is None for part in parts):
        raise ValueError(f"the summary of {title} has no {statistic}; set `launch_statistic`")
    values = [(level(part, statistic) or 0) * conversion(part.unit, unit) for part in parts]
    if len(values) < 2:
        return f"{title}: given by one launch only"
    word = "median" if statistic == MEDIAN else statistic
    typical = f"{title}: {word} {percentile(sorted(values), 50):.4g} {unit}"
    if min(values) <= 0:
        return f"{typical}; it is not always above 0, so its noise is no ratio"
    samples = consecutive_pairs(case, parts)
    steps = sorted(map(noise_of, samples))
    smallest = detectable_slowdown(
        [sample.control for sample in samples],
        [sample.treatment for sample in samples],
        tolerance=case.tolerance_for(parts[0]),
        false_alarm_rate=case.criteria.false_alarm_rate / series_count,
        max_pairs=case.sampling.max_pairs,
        quiet=all(sample.quiet for sample in samples),
    )
    detects = f"{smallest - 1:.1%}" if smallest else "none up to 10x"
    between = "launches that take turns" if parts[0].in_turns else "launches"
    return (
        f"{typical}; noise {math.expm1(percentile(steps, 50)):.1%} between {between} "
        f"({math.expm1(percentile(steps, 90)):.1%} at the 90th percentile); "
        f"smallest slowdown detected in {case.sampling.max_pairs} pairs: {detects}"
    )
