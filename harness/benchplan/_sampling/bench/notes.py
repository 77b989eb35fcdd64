"""Gathers what one launch measured into series and checks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from msgspec.structs import replace

from benchplan._model.matching import OCCURRENCE, identity
from benchplan._model.series import FAILED, MAX_SAMPLES, MAX_SERIES, MAX_TEXT, PASSED, Check, Series
from benchplan._sampling.bench.channel import Checked, ProtocolError, Time, Value
from benchplan.bench._rates import rates


class Notes:
    def __init__(self) -> None:
        self.series: list[Series] = []
        self.checks: list[Check] = []
        self._valued: dict[Hashable, Series] = {}
        self._requests: Counter[Hashable] = Counter()
        self._samples = self._characters = 0

    def name(self, request: Time) -> Series:
        """Returns the empty series of a request. One that repeats another is numbered."""
        series = Series(request.name, request.params, "s")
        self._requests[identity(series)] += 1
        if (count := self._requests[identity(series)]) > 1:
            series.params = {**series.params, OCCURRENCE: str(count)}
        return series

    def add_times(self, series: Series, first_call: float, work: dict[str, float]) -> None:
        """A rate says what the time says, so it stands aside, as the first call does."""
        self._add(series)
        self._add(Series(f"{series.name} first call", series.params, "s", [first_call], aside=True))
        if not all(series.values):
            return
        by_sample = [rates(work, seconds) for seconds in series.values]
        for unit in by_sample[0]:
            values = [sample[unit] for sample in by_sample]
            name = f"{series.name} {unit}"
            self._add(replace(series, name=name, unit=unit, values=values, aside=True))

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
