"""What a case is held against, apart from its control."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from benchplan._model.baseline import Baseline

Role = Literal["timing", "efficiency", "outputs", "named_outputs", "statuses"]


class References(Struct, frozen=True):
    """The stored files of one shard, as read.

    Attributes:
        efficiency: The timing of the platform that efficiency is measured against.
        statuses: Each model's known status.
        problems: For a reference that is needed, and missing or unreadable, what to do about it.
        any_stored: Whether there is a file of timing or of outputs, readable or not.
        hardware: This run's, to tell a baseline from another machine.
    """

    timing: Baseline | None = None
    efficiency: Baseline | None = None
    statuses: dict[str, str] = {}
    problems: dict[Role, str] = {}
    any_stored: bool = False
    hardware: str = ""
