"""What the launcher asks of the driver of a tool's suite."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable

from benchplan._model.experiment import Experiment
from benchplan._model.observation import Observation, SideName
from benchplan._model.series import Series
from benchplan._sampling.command import Command
from benchplan._sampling.process import LiveLaunch

IsOpen = Callable[[Series], bool]
# Each is started only when it is taken.
Launches = Iterable[tuple[LiveLaunch, Command]]


class Suite:
    """Serves one attempt. For each pair, its methods are called in their order here."""

    def choose(self, is_open: IsOpen) -> IsOpen:
        """Decides what the pair will time. Returns the same test for what a workload asks."""
        return is_open

    def prepare(self, command: Command, stack: contextlib.ExitStack) -> Command:
        """Returns what to start for one side. `stack` is closed when the pair has ended."""
        return command

    def admit(self, launches: Launches, stack: contextlib.ExitStack) -> Launches:
        """Passes the sides on, each when it may run."""
        return launches

    def take_turns(self) -> None:
        """Runs the sides to their end, unless they speak the bench protocol."""

    def review(self, pair: list[Observation]) -> list[Observation]:
        """Returns the pair as it is to be judged."""
        return pair


def series_by_side(pair: list[Observation]) -> dict[SideName, dict[str, Series]]:
    """Returns each side's by their titles."""
    return {item.side: {s.title: s for s in item.measured.series} for item in pair}


def suite_for(experiment: Experiment) -> Suite:
    if experiment.sampling.driver == "flags":
        from benchplan._sampling.suites.google_benchmark import GoogleBenchmark

        return GoogleBenchmark(experiment.tolerance_for, experiment.case.platform.gpu)
    if experiment.is_adapted:
        from benchplan._sampling.suites.adapted import PytestBenchmark, Triton

        is_pytest = experiment.sampling.driver == "pytest"
        return PytestBenchmark(experiment) if is_pytest else Triton()
    return Suite()
