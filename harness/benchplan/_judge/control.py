"""Judges timing against a control: puts the pairs before the gate, and words what it finds."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable

from msgspec.structs import replace

from benchplan._gate.evidence import Result
from benchplan._gate.trial import Sample, Subject, Trial
from benchplan._judge.record import Record, Ruling
from benchplan._judge.series import (
    compare_in,
    heeding_a_guess,
    on_shared_key,
    show_totals,
    unusable,
)
from benchplan._judge.soundness import flawed_series, sound_pairs
from benchplan._judge.timing import judged_pairs, series_ruling
from benchplan._judge.wording import capped
from benchplan._model.direction import direction_of, higher_is_better, is_speed, is_time, scale_of
from benchplan._model.experiment import Experiment
from benchplan._model.matching import identity, pair_exactly
from benchplan._model.obligations import TIMING
from benchplan._model.observation import Observation
from benchplan._model.own_series import first_call
from benchplan._model.rules import TRUSTED_SPEED_UP, WAIVER_HEADROOM
from benchplan._model.series import Series
from benchplan._model.statistics import (
    MEDIAN,
    diff_summary,
    level,
    summarize,
    took_turns,
    turns_ratio,
)
from benchplan._model.units import conversion
from benchplan._model.verdict import Comparison, Finding

# The gate weighs ratios. A count of 0 is given to it as this, and the other side's as 1.
STAND_IN_FOR_ZERO = 2.0**-20
# In tolerances.
_STEADY = 0.1

# In tolerances. A slowdown past this, in every pair, is not excused for want of pairs.
_GLARING = 5
# A first call this much quicker than the control's warm one is no unchanged kernel's luck.
_FIRST_CALL_SPEED_UP = 2


class PairedTrial:
    """Follows the series that both sides give in the first pair.

    Attributes:
        problem: Why a pair could not be weighed, which ends the trial; empty if all could.
    """

    def __init__(
        self, experiment: Experiment, control: Observation, treatment: Observation
    ) -> None:
        self._experiment = experiment
        pairs = pair_exactly(self._judged(control), self._judged(treatment))
        self._followed = [new for old, new in sound_pairs(experiment, pairs) if old and new]
        self.trial = Trial(
            [subject_of(experiment, series) for series in self._followed],
            experiment.criteria.tolerance,
            experiment.criteria.false_alarm_rate,
            experiment.sampling.max_pairs,
        )
        self.problem = ""

    @property
    def finished(self) -> bool:
        return bool(self.problem) or self.trial.finished

    def add(self, control: Observation, treatment: Observation) -> None:
        olds, news = ({identity(s): s for s in self._judged(side)} for side in (control, treatment))
        samples, given = {}, olds.keys() | news
        try:
            for position in self._weighed():
                first = self._followed[position]
                if self._experiment.takes_turns and identity(first) not in given:
                    continue  # This pair did not time it, so it stays undecided.
                old, new = _again(first, olds, "control"), _again(first, news, "treatment")
                samples[position] = sample_of(self._experiment, old, new)
        except ValueError as error:
            self.problem = self.problem or str(error)
        else:
            self.trial.add(samples)
            if self._experiment.takes_turns:
                self.trial.retire(sorted(samples.keys() - self.trial.undecided))

    def undecided(self) -> list[Series]:
        """Returns the treatment's series, as the first pair gave them."""
        return [self._followed[position] for position in self.trial.undecided]

    def results(self) -> dict[Hashable, Result]:
        """Returns them by the identity of the treatment's series."""
        if not self.trial.pairs:
            return {}
        return dict(zip(map(identity, self._followed), self.trial.results(), strict=True))

    def by_total(self) -> set[Hashable]:
        """Returns the series whose result is that of their total time."""
        followed = enumerate(self._followed)
        return {identity(series) for at, series in followed if self.trial.is_by_total(at)}

    def worst_estimate(self) -> str:
        ratios = [result.ratio for result in self.trial.results()]
        if not ratios:
            return "nothing compared"
        series = self._followed[ratios.index(max(ratios))]
        return scale_of(series, self._experiment.reading.direction).say(max(ratios))

    def _judged(self, observation: Observation) -> list[Series]:
        return self._experiment.judged(self._experiment.series_in(observation))

    def _weighed(self) -> Iterable[int]:
        """In turns, a series that is decided is not timed again."""
        return self.trial.undecided if self._experiment.takes_turns else range(len(self._followed))


def subject_of(experiment: Experiment, series: Series) -> Subject:
    """Under a waiver the gate says `slower` only beyond it, with the same bound on false alarms."""
    tolerance, accepted = experiment.tolerance_for(series), 1.0
    if waiver := experiment.waiver_for(series):
        tolerance = min(tolerance, WAIVER_HEADROOM)
        accepted = waiver.up_to[series.title] / (1 + tolerance)
    direction = direction_of(series, experiment.reading.direction)
    either_way = direction == "guess" and not waiver
    has_total = bool(series.stall_factor) and experiment.criteria.launch_statistic == MEDIAN
    return Subject(direction == "higher", series.name, tolerance, accepted, either_way, has_total)


def sample_of(experiment: Experiment, old: Series, new: Series) -> Sample:
    """Returns one series of one pair as the gate weighs it; raises ValueError if it cannot."""
    statistic = experiment.criteria.launch_statistic
    old, new = on_shared_key(old, new)
    for side, series in (("control", old), ("treatment", new)):
        if why := unusable(series, experiment.reading.direction, statistic):
            raise ValueError(f"{series.title}, in a launch of the {side}: {why}")
    control = (level(old, statistic) or 0) * conversion(old.unit, new.unit)
    treatment = level(new, statistic) or 0
    factors = old.stall_factor or 1, new.stall_factor or 1
    totals = None if factors == (1, 1) else (control * factors[0], treatment * factors[1])
    if not (control and treatment):
        control, treatment = (1.0 if n else STAND_IN_FOR_ZERO for n in (control, treatment))
    elif statistic == MEDIAN and took_turns(old, new):
        return Sample(control, control * turns_ratio(old.values, new.values), True, totals)
    # A count that hardly moves holds no noise either.
    steady = abs(math.log(treatment / control)) < _STEADY * experiment.tolerance_for(new)
    is_quiet = experiment.takes_turns and steady and not is_time(new)
    return Sample(control, treatment, is_quiet, totals)


def _again(first: Series, launch: dict[Hashable, Series], side: str) -> Series:
    if (series := launch.get(identity(first))) is None:
        remedy = "every launch must give the same series"
        raise ValueError(f"the {side} stopped giving {first.title}; {remedy}")
    return series


def judge_paired_timing(record: Record) -> Ruling:
    experiment = record.experiment
    pairs = list(zip(record.measured("control"), record.measured("treatment"), strict=False))
    new = record.judged(record.treatment.series)
    if not pairs or not (new or experiment.criteria.timing_optional):
        return Ruling()
    paired = PairedTrial(experiment, *pairs[0])
    for pair in pairs:
        paired.add(*pair)
    if paired.problem:
        if flawed_series(record):  # That is the problem, and it has its finding.
            return Ruling(discharged=[TIMING])
        return Ruling([Finding("error", "result", paired.problem)], [TIMING])

    results = paired.results()
    series_pairs = judged_pairs(record)
    rows = [
        _gated_row(old, current, results.get(identity(current)) if current else None, experiment)
        for old, current in series_pairs
    ]
    by_total, unproved = paired.by_total(), _unproved(record, rows)
    for row, (old, current) in zip(rows, series_pairs, strict=True):
        row.unproved = identity(row) in unproved
        if old and current and identity(row) in by_total:
            show_totals(row, old, current)
    ruling = series_ruling(record, series_pairs, rows)
    gated = [(series, results[identity(series)]) for series in new if identity(series) in results]
    if not any(row.verdict in ("slower", "changed") and not row.excuse for row in rows):
        ruling.findings += _undecided(record, gated, paired.trial.pairs_to_fail)
    ruling.findings += _ties(experiment, gated)
    return ruling


def _gated_row(
    reference: Series | None, current: Series | None, result: Result | None, experiment: Experiment
) -> Comparison:
    row = compare_in(experiment, reference, current)
    if reference is None or current is None or row.verdict == "invalid":
        return row
    reference, current = on_shared_key(reference, current)
    scale = conversion(reference.unit, current.unit)
    values = [value * scale for value in reference.values]
    summary = summarize(values, experiment.reading.statistics) or {
        name: value * scale if value and name != "cv" else value
        for name, value in reference.summary.items()
    }
    row = replace(
        row,
        control_values=values,
        control_per_launch=reference.per_launch,
        control_summary=summary,
        diff_summary=diff_summary(current.summary, summary),
    )
    if result is None:
        note = "the first pair of launches did not both give it"
        return replace(row, verdict="invalid", slowdown=None, note=note)
    row = replace(row, verdict=result.verdict, pairs=result.pairs, note="")
    if row.slowdown is not None:  # Else one side is 0, and there is no ratio to give.
        row.slowdown = result.ratio
        row.interval = [bound if 0 < bound < math.inf else None for bound in result.interval]
    if experiment.waiver_for(current) and result.verdict in ("same", "faster"):
        # The gate has only ruled out more than the waiver accepts.
        is_used = result.ratio > 1 + experiment.tolerance_for(current)
        row.verdict, row.excuse = ("slower", "waiver") if is_used else ("same", "")
    return heeding_a_guess(row, current, experiment.reading.direction)


def _unproved(record: Record, rows: list[Comparison]) -> set[Hashable]:
    """Returns the series that are so much faster that they may have stopped doing their work."""
    given = {identity(series): series for series in record.treatment.series}
    judges_results = record.experiment.criteria.outputs and record.experiment.judges_named_outputs

    def is_proved(row: Comparison) -> bool:
        proof = given[identity(row)].proof
        if proof in ("", "none") or not judges_results:
            return not proof
        # A kernel that keeps its answer to equal arguments has still to work it out once.
        first = given.get(identity(Series(first_call(row.name), row.params)))
        limit = (row.reference or 0) / _FIRST_CALL_SPEED_UP
        return proof == "varied" or bool(first and (first.typical or 0) < limit)

    huge = (row for row in rows if row.slowdown and row.slowdown * TRUSTED_SPEED_UP < 1)
    return {identity(row) for row in huge if not is_proved(row)}


def _undecided(
    record: Record, gated: list[tuple[Series, Result]], pairs_to_fail: int
) -> list[Finding]:
    experiment = record.experiment
    undecided = [item for item in gated if item[1].verdict == "inconclusive"]
    if not undecided:
        return []
    undecided.sort(key=lambda item: -item[1].ratio)
    series, result = undecided[0]
    others = f" and {len(undecided) - 1} more" if len(undecided) > 1 else ""
    start = f"inconclusive after {result.pairs} pairs"
    estimate = f"{series.title} {_standing(experiment, series, result)}{others}"
    if result.pairs >= pairs_to_fail:
        remedy = "raise `max_pairs` or `timeout`, or use a quieter machine"
        return [record.inconclusive(f"{start}: {estimate}; {remedy}")]

    remedy = f"raise `timeout` to make time for {pairs_to_fail} pairs"
    if experiment.sampling.max_pairs < pairs_to_fail:
        remedy = f"raise `max_pairs` to {pairs_to_fail} or more"
        if result.pairs < experiment.sampling.max_pairs:
            remedy += ", and `timeout` with it"
    for series, result in undecided:
        if _is_glaring(experiment, series, result):
            standing = _standing(experiment, series, result)
            message = (
                f"{series.title} was worse in every pair, {standing}, but "
                f"the gate stopped after {result.pairs}, before it could say `slower`; {remedy}"
            )
            return [Finding("error", "inconclusive", message)]
    return [record.inconclusive(f"{start}: {estimate}; this case could not have failed: {remedy}")]


def _standing(experiment: Experiment, series: Series, result: Result) -> str:
    if STAND_IN_FOR_ZERO in (*result.control, *result.treatment):
        return "with 0 on one side"
    return f"at {scale_of(series, experiment.reading.direction).say(result.ratio)}"


def _is_glaring(experiment: Experiment, series: Series, result: Result) -> bool:
    higher = higher_is_better(series, experiment.reading.direction)
    pairs = zip(result.control, result.treatment, strict=True)
    always_worse = all(new < old if higher else new > old for old, new in pairs)
    accepted = subject_of(experiment, series).accepted
    return always_worse and result.ratio > accepted * (
        1 + _GLARING * experiment.tolerance_for(series)
    )


def _ties(experiment: Experiment, gated: list[tuple[Series, Result]]) -> list[Finding]:
    """Counts may tie; times do so only if their clock is too coarse to show a change."""
    notes = [
        Finding(
            "note",
            "resolution",
            f"all {result.pairs} pairs tie in {series.title}, so its timer may be too coarse to "
            "show a slowdown; print more digits, or time more work",
        )
        for series, result in gated
        if result.control == result.treatment
        and (is_time(series) or is_speed(series, experiment.reading.direction))
    ]
    return capped(notes, "series in which all pairs tie")
