"""Runs treatment against control under the gate."""

from __future__ import annotations

import time
from dataclasses import replace

from benchplan._formats.plaidml import EXECUTION
from benchplan._gate.evidence import Result
from benchplan._gate.sequential import compare_many
from benchplan._judge.case import NO_METRIC
from benchplan._judge.control import judge_control
from benchplan._judge.series import judged, pair_up
from benchplan._model.case import Case
from benchplan._model.report import Report
from benchplan._model.series import Measurements, Series
from benchplan._model.units import conversion, higher_is_better
from benchplan._runner.job import NotMeasuredError
from benchplan._runner.launcher import Launcher, cool_down
from benchplan._runner.sampling import pooled
from benchplan._sampling.log import Log

# The share of the remaining time in which the gate may start pairs. The rest is for a slow one.
_BUDGET_SHARE = 0.85


def gated_series(case: Case, measured: Measurements) -> list[Series]:
    """Compile time is noisy and often cached, so PlaidML's is judged only if `metrics` names it."""
    reading = case.reading
    if reading.format == "plaidml" and not reading.metrics:
        reading = replace(reading, metrics=[EXECUTION])
    return judged(measured.series, reading)


class Sampler:
    """Reduces each launch to one number a series, under names and units common to both sides."""

    def __init__(self, case: Case, deadline: float) -> None:
        self._case, self._deadline = case, deadline
        self.known: dict[str, Series] = {}

    def __call__(self, launch: Launcher, launches: list[Measurements]) -> dict[str, float]:
        if self.known:
            cool_down(self._case.sampling.cooldown, self._deadline)
        launches.append(launch(self._deadline))
        current = gated_series(self._case, launches[-1])
        if not current:
            raise launch.blamed(NotMeasuredError.of("result", NO_METRIC))
        self.known = self.known or {f"{s.title} #{n + 1}": s for n, s in enumerate(current)}
        samples = {}
        for key, series in self.match(current).items():
            if series.problem or not series.typical:
                message = f"{series.title}: {series.problem or 'the value is zero'}"
                raise launch.blamed(NotMeasuredError.of("result", message))
            samples[key] = series.typical * conversion(series.unit, self.known[key].unit)
        return samples

    def match(self, current: list[Series]) -> dict[str, Series]:
        keys = {id(series): key for key, series in self.known.items()}
        pairs = pair_up(list(self.known.values()), current)
        return {keys[id(known)]: series for known, series in pairs if known and series}


def run_pairs(
    report: Report, case: Case, treatment: Launcher, control: Launcher, deadline: float, log: Log
) -> None:
    sampler = Sampler(case, deadline)
    treated: list[Measurements] = []
    controlled: list[Measurements] = []

    def show(pairs: int, results: dict[str, Result]) -> None:
        worst = max((result.ratio for result in results.values()), default=1)
        log.say(f"pair {pairs} of at most {case.sampling.max_pairs}: {worst:.3g}x the control")

    try:
        results = compare_many(
            lambda: sampler(control, controlled),
            lambda: sampler(treatment, treated),
            higher_is_better=lambda k: higher_is_better(sampler.known[k], case.reading.direction),
            tolerance=case.criteria.series_tolerance,
            false_alarm_rate=case.criteria.false_alarm_rate,
            max_pairs=case.sampling.max_pairs,
            max_seconds=max(deadline - time.monotonic(), 0.001) * _BUDGET_SHARE,
            on_pair=show,
        )
        measured = pooled(case, treated)
        report.series, report.checks = measured.series, measured.checks
        current = gated_series(case, measured)
        by_series = {id(item): results.get(key) for key, item in sampler.match(current).items()}
        rows = [(series, by_series.get(id(series))) for series in current]
        judge_control(report, case, gated_series(case, pooled(case, controlled)), rows)
    except ValueError as error:  # Incompatible units, or a series that vanished.
        raise NotMeasuredError.of("result", str(error)) from None
