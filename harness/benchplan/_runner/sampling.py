"""Decides how often to launch a case that has no control."""

from __future__ import annotations

from benchplan._base.errors import InputError
from benchplan._formats.plaidml import EXECUTION
from benchplan._model.case import Case
from benchplan._model.series import Measurements
from benchplan._runner.job import NotMeasuredError
from benchplan._runner.launcher import Launcher, cool_down


def warm_up(case: Case, launchers: list[Launcher], deadline: float) -> None:
    for launch in launchers * case.sampling.warmup:
        launch(deadline)
        cool_down(case.sampling.cooldown, deadline)


def sample(case: Case, launch: Launcher, deadline: float) -> Measurements:
    sampling = case.sampling
    launches = [launch(deadline)]
    while not launch.crash and (len(launches) < sampling.repeat or _short(case, launches)):
        cool_down(sampling.cooldown, deadline)
        launches.append(launch(deadline))
    if case.reading.format == "plaidml" and case.criteria.timing:
        # A median would hide a launch that timed nothing, so that one is judged alone.
        for measured in launches:
            if not any(series.name == EXECUTION and series.typical for series in measured.series):
                return measured
    return pooled(case, launches, sampling.min_samples)


def pooled(case: Case, launches: list[Measurements], keep_last: int = 0) -> Measurements:
    if len(launches) == 1 and not keep_last and not case.reading.statistics:
        return launches[0]
    from benchplan._formats.formats import merge

    try:
        return merge(launches, case.reading.statistics, keep_last)
    except InputError as error:
        raise NotMeasuredError.of("result", str(error)) from None


def _short(case: Case, launches: list[Measurements]) -> bool:
    """Whether a series that the last launch added to still lacks samples."""
    if not case.sampling.min_samples:
        return False
    growing = {series.title for series in launches[-1].series if series.values}
    return any(
        len(series.values) < case.sampling.min_samples and series.title in growing
        for series in pooled(case, launches).series
    )
