"""Keeps both sides of a pair alive, and lets them take turns sample by sample."""

from __future__ import annotations

from benchplan._model.case import Case
from benchplan._model.observation import Observation, SideName
from benchplan._model.referee import Referee
from benchplan._sampling.launcher import Launcher
from benchplan._sampling.samplers.pairs import Pairs


class Turns(Pairs):
    """The pair stays the unit that the gate weighs: two processes differ for their whole lives."""

    rank = 1

    def suits(self, case: Case) -> bool:
        return case.takes_turns

    def measure_pair(
        self, launcher: Launcher, order: tuple[SideName, ...], referee: Referee
    ) -> list[Observation]:
        return launcher.launch_together(order, is_open=referee.is_open)


SAMPLER = Turns()
