"""What a sampler is. To add one, put a module into `samplers`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar

from benchplan._base.plugins import Plugins
from benchplan._model.case import Case
from benchplan._model.referee import Referee
from benchplan._sampling.launcher import Launcher


class Sampler(ABC):
    """Decides which side is launched when.

    Attributes:
        rank: Of the samplers that suit a case, the one with the highest takes it.
    """

    rank: ClassVar[int] = 0

    @abstractmethod
    def suits(self, case: Case) -> bool: ...

    @abstractmethod
    def sample(self, case: Case, launcher: Launcher, referee: Referee) -> None:
        """Makes the launches of one attempt. `launcher` keeps their observations."""


_SAMPLERS = Plugins[Sampler]("benchplan._sampling.samplers", "SAMPLER")


def sampler_for(case: Case) -> Sampler:
    suitable = (sampler for sampler in _SAMPLERS.all().values() if sampler.suits(case))
    return max(suitable, key=lambda sampler: sampler.rank)
