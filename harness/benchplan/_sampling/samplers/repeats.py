"""Launches the treatment again and again, for a case that is not timed against a control."""

from __future__ import annotations

from benchplan._model.case import Case
from benchplan._model.referee import Referee
from benchplan._sampling.launcher import Launcher
from benchplan._sampling.sampler import Sampler


class Repeats(Sampler):
    def suits(self, case: Case) -> bool:
        return not case.paired

    def sample(self, case: Case, launcher: Launcher, referee: Referee) -> None:
        # A limit holds whatever the control is, and one cold launch could break it.
        if case.control_is_identical and not case.criteria.limits:
            launcher.launch("treatment")
            return
        # First, so that every launch of the treatment can be held against its outputs.
        launches_control = case.needs_control_outputs and not case.control_is_identical
        if launches_control and launcher.launch("control").ending.cut_short:
            return
        for _ in range(case.sampling.warmup):
            if referee.is_broken(launcher.launch("treatment", warmup=True)):
                return
        while True:
            observation = launcher.launch("treatment")
            if referee.is_broken(observation) or not referee.wants_more(observation):
                return


SAMPLER = Repeats()
