"""How a sampler asks whether to launch again, without knowing how a case is judged."""

from __future__ import annotations

from typing import Protocol

from benchplan._model.observation import Observation
from benchplan._model.series import Series


class Referee(Protocol):
    def is_broken(self, observation: Observation) -> bool:
        """Whether no further launch of that side could lead to a pass."""

    def wants_more(self, *observations: Observation) -> bool:
        """Takes the next measured launch or, against a control, the next pair of them."""

    def is_open(self, series: Series) -> bool:
        """Whether timing this series again could change the verdict."""

    def progress(self) -> str:
        """Returns a line on the launches so far; empty if there is nothing to say."""
