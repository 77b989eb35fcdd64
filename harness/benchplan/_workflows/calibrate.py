"""Runs a build against itself, to see how small a change this machine can detect."""

from __future__ import annotations

import bisect
import math
import random
from collections.abc import Sequence
from statistics import fmean, median

from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._base.markup import printable_line, warn
from benchplan._base.scratch import scratch_folder
from benchplan._gate.budget import DEFAULT_FALSE_ALARM_RATE, DEFAULT_MAX_PAIRS, DEFAULT_TOLERANCE
from benchplan._gate.evidence import Evidence
from benchplan._gate.trial import Sample, check_options, checked_sample
from benchplan._judge.control import sample_of
from benchplan._judge.launches import device_faults, judge_health, launch_fault
from benchplan._judge.referee import CaseReferee
from benchplan._judge.soundness import flaws
from benchplan._model.experiment import Experiment
from benchplan._model.matching import identity, selected
from benchplan._model.obligations import TIMING
from benchplan._model.observation import Observation
from benchplan._model.references import References
from benchplan._model.report import LOG_FILE
from benchplan._model.series import Series
from benchplan._model.statistics import MEDIAN, level, percentile
from benchplan._model.units import conversion
from benchplan._runner.job import Request, build_job
from benchplan._runner.observing import CaseObserver
from benchplan._runner.preparation import passed_variables, prepared
from benchplan._sampling.launcher import Launcher
from benchplan._sampling.log import Log, Redactor
from benchplan._sampling.sampler import in_turns

POWER = 0.8
_REPLAYS = 200
# Ratios from 1.001 to 10, in thousandths.
_SLOWDOWNS_PER_MILLE = range(1001, 10_001)

DEFAULT_PAIRS = 30

# Of equally quiet ones, the first is taken. The high percentiles serve throughputs.
_CANDIDATES = (MEDIAN, "p10", "p90", "p25", "p75", "mean", "p0", "p100")
# A better statistic has at most this share of the current one's noise, which about halves the
# pairs that a verdict takes...
_CLEAR_GAIN = 0.7
# ...and is quieter in more pairs than luck would give this often. It is small as many are tried.
_LUCK = 0.01


class NotMeasuredError(Exception):
    """A launch gave nothing to calibrate with. The text has the end of its output, and why."""


def calibrate(request: Request, pairs: int, case_rate: float) -> list[str]:
    """Returns a line for each series, and one more if another `launch_statistic` is quieter.

    `case_rate` is the case's share of the run's false-alarm rate.
    """
    experiment = _against_itself(request.experiment, pairs, case_rate)
    redactor = Redactor(passed_variables(experiment).values())
    try:
        launches = _launches(replace(request, experiment=experiment), 2 * pairs, redactor)
        by_identity: dict[object, list[Series]] = {}
        for launch in launches:
            for series in selected(experiment.series_in(launch), experiment.reading.metrics):
                by_identity.setdefault(identity(series), []).append(series)
        series_list = list(by_identity.values())
        lines = [_describe(parts, experiment, len(series_list)) for parts in series_list]
        lines += recommendation(experiment, series_list, len(launches))
    except InputError as error:
        raise InputError(redactor.text(str(error))) from None
    except ValueError as error:  # A unit changed, or a summary lacks the statistic.
        raise NotMeasuredError(redactor.text(f"{experiment.case.id.name}: {error}")) from None
    return [printable_line(redactor.name(line)) for line in lines]


def _against_itself(experiment: Experiment, pairs: int, case_rate: float) -> Experiment:
    criteria = replace(
        experiment.criteria,
        timing=True,
        outputs=False,
        control_outputs=False,
        results_optional=False,
    )
    minutes = experiment.timeout_minutes * pairs
    experiment = replace(
        experiment,
        control=experiment.treatment,
        purpose="calibrate",
        criteria=criteria,
        timeout_minutes=minutes,
    ).sharing(case_rate)
    # Where the sides are not alive at once, one can stand for both.
    return experiment if experiment.takes_turns else replace(experiment, control=None)


def _launches(request: Request, count: int, redactor: Redactor) -> list[Observation]:
    experiment, log = request.experiment, Log(redactor)
    sides, referee = tuple(experiment.sides), CaseReferee(experiment, References())
    measured: list[Observation] = []
    with scratch_folder() as scratch:
        job = build_job(request, scratch)
        with prepared(job, 0, scratch / "out", log) as stage:
            observer = CaseObserver(experiment, scratch / LOG_FILE, {})
            launcher = Launcher(experiment, stage.commands, observer, log, watch=stage.watch)
            for number in range(-experiment.sampling.warmup, count // len(sides)):
                if number >= 0 and experiment.takes_turns:
                    observations = in_turns(launcher, sides, referee)
                else:
                    observations = [launcher.launch(side, warmup=number < 0) for side in sides]
                for observation in observations:
                    if problem := _problem(experiment, observation):
                        reason = printable_line(
                            redactor.text(f"{experiment.case.id.name}: {problem}")
                        )
                        raise NotMeasuredError(f"{log.tail()}\n{reason}")
                if number >= 0:
                    measured += observations
                    warn(f"launch {len(measured)} of {count}")
    return measured


def _problem(experiment: Experiment, observation: Observation) -> str:
    observation = replace(observation, launch=replace(observation.launch, side="treatment"))
    for finding in (
        *device_faults([observation]),
        *(finding for finding in judge_health([observation]) if finding.severity == "error"),
        launch_fault(experiment, observation),
        *flaws(experiment, observation).values(),
    ):
        if finding:
            return finding.message
    return (
        ""
        if selected(experiment.series_in(observation), experiment.reading.metrics)
        else TIMING.unmet
    )


def _describe(parts: list[Series], experiment: Experiment, series_count: int) -> str:
    title, unit, statistic = parts[0].title, parts[0].unit, experiment.criteria.launch_statistic
    if any(level(part, statistic) is None for part in parts):
        raise ValueError(f"the summary of {title} has no {statistic}; set `launch_statistic`")
    values = [(level(part, statistic) or 0) * conversion(part.unit, unit) for part in parts]
    if len(values) < 2:
        return f"{title}: given by one launch only"
    word = "median" if statistic == MEDIAN else statistic
    typical = f"{title}: {word} {percentile(sorted(values), 50):.4g} {unit}"
    if min(values) <= 0:
        return f"{typical}; it is not always above 0, so its noise is no ratio"
    samples = _consecutive_pairs(experiment, parts)
    steps = sorted(map(_noise_of, samples))
    smallest = detectable_slowdown(
        [sample.control for sample in samples],
        [sample.treatment for sample in samples],
        tolerance=experiment.tolerance_for(parts[0]),
        false_alarm_rate=experiment.criteria.false_alarm_rate / series_count,
        max_pairs=experiment.sampling.max_pairs,
        quiet=all(sample.quiet for sample in samples),
    )
    detects = f"{smallest - 1:.1%}" if smallest else "none up to 10x"
    between = "launches that take turns" if parts[0].in_turns else "launches"
    return (
        f"{typical}; noise {math.expm1(percentile(steps, 50)):.1%} between {between} "
        f"({math.expm1(percentile(steps, 90)):.1%} at the 90th percentile); "
        f"smallest slowdown detected in {experiment.sampling.max_pairs} pairs: {detects}"
    )


def _consecutive_pairs(experiment: Experiment, parts: list[Series]) -> list[Sample]:
    """`parts` are one series, as each launch gave it."""
    return [sample_of(experiment, *pair) for pair in zip(parts[::2], parts[1::2], strict=False)]


def _noise_of(sample: Sample) -> float:
    return abs(math.log(sample.treatment / sample.control))


def recommendation(
    experiment: Experiment, series_list: list[list[Series]], launches: int
) -> list[str]:
    """Returns a line if another statistic is clearly quieter than the case's, else none."""
    weighed = [
        parts
        for parts in series_list
        if len(parts) == launches and all(len(p.values) > 1 and min(p.values) > 0 for p in parts)
    ]
    if not weighed:
        return []
    current = experiment.criteria.launch_statistic
    noises = {name: _noise(experiment, name, weighed) for name in _candidates(series_list)}
    before = _noise(experiment, current, weighed)
    best = min(noises, key=lambda name: median(noises[name]), default=None)
    if best is None or not _is_clearly_less(noises[best], before):
        return []
    new, old = (f"{math.expm1(median(noise)):.1%}" for noise in (noises[best], before))
    return [f"set `launch_statistic: {best}`: its noise is {new}, and that of {current} is {old}"]


def _candidates(series_list: list[list[Series]]) -> list[str]:
    """One statistic serves the whole case. In turns, only the median allows an early `same`."""
    parts = [part for parts in series_list for part in parts]
    if any(part.in_turns for part in parts):
        return [MEDIAN]
    summaries = [part.summary for part in parts if not part.values]
    return [name for name in _CANDIDATES if all(s.get(name) is not None for s in summaries)]


def _noise(experiment: Experiment, statistic: str, series_list: list[list[Series]]) -> list[float]:
    """Returns that of each pair, as the mean over series."""
    experiment = replace(
        experiment, criteria=replace(experiment.criteria, launch_statistic=statistic)
    )
    by_series = [map(_noise_of, _consecutive_pairs(experiment, parts)) for parts in series_list]
    return [fmean(pair) for pair in zip(*by_series, strict=True)]


def _is_clearly_less(noise: list[float], current: list[float]) -> bool:
    wins = [new < old for new, old in zip(noise, current, strict=True) if new != old]
    as_many = sum(math.comb(len(wins), count) for count in range(sum(wins), len(wins) + 1))
    by_luck: float = as_many / 2 ** len(wins)
    return by_luck <= _LUCK and median(noise) < _CLEAR_GAIN * median(current)


def detectable_slowdown(
    control_samples: Sequence[float],
    treatment_samples: Sequence[float],
    *,
    seed: int = 0,
    tolerance: float = DEFAULT_TOLERANCE,
    false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
    max_pairs: int = DEFAULT_MAX_PAIRS,
    quiet: bool = False,
) -> float | None:
    """Returns the smallest ratio (1.08 is 8% slower) that is called slower in 80% of replays.

    The samples are pairs from one build against itself, in either direction of metric. For a
    case of N series, divide `false_alarm_rate` by N. None means that not even 10x is caught.
    `quiet` is as for `Evidence.add`.
    """
    check_options(tolerance, false_alarm_rate, max_pairs)
    if len(control_samples) == 0 or len(control_samples) != len(treatment_samples):
        counts = f"{len(control_samples)} control and {len(treatment_samples)} treatment samples"
        raise ValueError(f"{counts}; give one of each for every pair")
    pairs = [
        (checked_sample(control, "the control"), checked_sample(treatment, "the treatment"))
        for control, treatment in zip(control_samples, treatment_samples, strict=True)
    ]
    # Both sides are one build, so each pair could as well have come the other way round.
    pairs += [(second, first) for first, second in pairs]

    def caught(ratio: float, replay: int) -> bool:
        # Every ratio meets the same draws, which keeps the search monotone.
        draws = random.Random(seed * _REPLAYS + replay)
        evidence = Evidence(tolerance, false_alarm_rate)
        for _ in range(int(max_pairs)):
            control, treatment = draws.choice(pairs)
            evidence.add(control, treatment * ratio, quiet)
            if evidence.decided:
                break
        return evidence.verdict == "slower"

    def reliable(thousandths: int) -> bool:
        catches = sum(caught(thousandths / 1000, replay) for replay in range(_REPLAYS))
        return catches >= POWER * _REPLAYS

    index = bisect.bisect_left(_SLOWDOWNS_PER_MILLE, True, key=reliable)
    return _SLOWDOWNS_PER_MILLE[index] / 1000 if index < len(_SLOWDOWNS_PER_MILLE) else None
