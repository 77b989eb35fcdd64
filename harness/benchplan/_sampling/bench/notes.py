"""Gathers what one launch measured into series and checks."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from msgspec.structs import replace

from benchplan._model.matching import identity
from benchplan._model.own_series import first_call, host_series
from benchplan._model.series import FAILED, MAX_SAMPLES, MAX_SERIES, MAX_TEXT, PASSED, Check, Series
from benchplan._sampling.bench.channel import Checked, ProtocolError, Refusal, Time, Value
from benchplan.bench._pacing import median
from benchplan.bench._rates import rates


class Samples(NamedTuple):
    """The seconds of one call, in each batch.

    Attributes:
        by_clock: Under each clock that saw the whole call, the best first.
        host: Until the call returned; empty unless it ran on a device that we time ourselves.
        stall_factor: As for a `Series`, and so is `proof`.
    """

    by_clock: dict[str, list[float]]
    host: list[float]
    stall_factor: float = 0.0
    proof: str = ""

    @property
    def values(self) -> list[float]:
        return next(iter(self.by_clock.values()))


class Notes:
    def __init__(self) -> None:
        self.series: list[Series] = []
        self.checks: list[Check] = []
        self._valued: dict[Hashable, Series] = {}
        self._requested: set[Hashable] = set()
        self._samples = self._characters = 0

    def name(self, request: Time) -> Series:
        """Returns the empty series of a request."""
        series = Series(request.name, request.params, "s")
        if identity(series) in self._requested:
            raise Refusal(f"{series.title} is timed twice; tell the two apart with `params`")
        self._requested.add(identity(series))
        return series

    def add_times(
        self, series: Series, samples: Samples, first: float, work: dict[str, float]
    ) -> None:
        """A rate says what the time says, so it stands aside, as the first call does."""
        # Sides that are launched apart are held against each other by the best clock of both.
        by_clock = samples.by_clock if samples.host else {}
        timed = replace(series, stall_factor=samples.stall_factor, proof=samples.proof)
        self._add(replace(timed, values=samples.values, variants=by_clock))
        if samples.host:
            host, whole = median(samples.host), median(samples.values)
            name, share = host_series(series.name), host / max(host, whole)
            self._add(replace(series, name=name, values=samples.host, share=share))
        self._add(Series(first_call(series.name), series.params, "s", [first], aside=True))
        if not all(map(all, samples.by_clock.values())):
            return
        for unit in rates(work, 1.0):
            rated = {
                clock: [rates(work, seconds)[unit] for seconds in values]
                for clock, values in samples.by_clock.items()
            }
            rate = replace(series, name=f"{series.name} {unit}", unit=unit, aside=True)
            values = next(iter(rated.values()))
            self._add(replace(rate, values=values, variants=rated if by_clock else {}))

    def add_problem(self, series: Series, problem: str) -> None:
        self._add(replace(series, problem=problem))

    def add_value(self, message: Value) -> None:
        new = Series(message.name, message.params, message.unit, better=message.better)
        series = self._valued.setdefault(identity(new), new)
        if series is new:
            self._add(new)
        if series.unit != new.unit:
            raise ProtocolError(f"the unit of {new.title} changes from {series.unit!r}")
        series.values.append(message.value)
        self._samples += 1
        self._check_limits()

    def add_check(self, message: Checked) -> None:
        status = PASSED if message.passed else FAILED
        check = Check(message.name, status, message.params, message.detail)
        self.checks.append(check)
        self._characters += len(check.title) + len(check.detail)
        self._check_limits()

    def _add(self, series: Series) -> None:
        self.series.append(series)
        self._samples += len(series.values)
        self._characters += len(series.title) + len(series.unit) + len(series.problem)
        self._check_limits()

    def _check_limits(self) -> None:
        for count, limit, what in (
            (len(self.series), MAX_SERIES, "series"),
            (len(self.checks), MAX_SERIES, "checks"),
            (self._samples, MAX_SAMPLES, "samples"),
            (self._characters, MAX_TEXT, "characters of names"),
        ):
            if count > limit:
                raise ProtocolError(f"it gives more than {limit:,} {what}, so split the workload")
