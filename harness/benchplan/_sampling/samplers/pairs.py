"""Launches treatment and control one after the other, in pairs whose order a coin decides."""

from __future__ import annotations

from benchplan._gate.schedule import coin_tosses
from benchplan._model.case import Case
from benchplan._model.observation import Observation, SideName
from benchplan._model.referee import Referee
from benchplan._sampling.launcher import Launcher
from benchplan._sampling.sampler import Sampler

# The share of the remaining time in which pairs may start. The rest is for a slow one.
_BUDGET_SHARE = 0.85
# A card that is disturbed more often will stay so. Its pairs are then kept, with a warning.
_MAX_DISCARDED_PAIRS = 5
_SIDES: tuple[SideName, ...] = ("treatment", "control")


class Pairs(Sampler):
    def suits(self, case: Case) -> bool:
        return case.paired

    def sample(self, case: Case, launcher: Launcher, referee: Referee) -> None:
        for _ in range(case.sampling.warmup):
            if any(map(referee.is_broken, _launch_pair(launcher, _SIDES, warmup=True))):
                return
        discarded = 0
        for control_first in coin_tosses(launcher.seconds_left * _BUDGET_SHARE):
            pair = self.measure_pair(launcher, _SIDES[::-1] if control_first else _SIDES, referee)
            if any(map(referee.is_broken, pair)):
                return
            # The rule looks at neither the times nor the sides, so it cannot favour one.
            reason = max(item.launch.disturbance for item in pair)
            if reason and discarded < _MAX_DISCARDED_PAIRS:
                discarded += 1
                launcher.discard(pair, reason)
                launcher.log.say(f"leaving out this pair, as {reason}")
                continue
            wanted = referee.wants_more(*pair)
            if progress := referee.progress():
                launcher.log.say(progress)
            if not wanted:
                return

    def measure_pair(
        self, launcher: Launcher, order: tuple[SideName, ...], referee: Referee
    ) -> list[Observation]:
        return _launch_pair(launcher, order)


def _launch_pair(
    launcher: Launcher, order: tuple[SideName, ...], warmup: bool = False
) -> list[Observation]:
    """Launches the second side even if the first broke, so that the coin decides no verdict."""
    first = launcher.launch(order[0], warmup)
    return [first] if first.ending.cut_short else [first, launcher.launch(order[1], warmup)]


SAMPLER = Pairs()
