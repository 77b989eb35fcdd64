"""Cases that share all their options."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from benchplan._documents.kinds import Settings
from benchplan._model.case_id import CaseId
from benchplan._plan.platforms import DeclaredPlatform


@dataclass(frozen=True)
class Membership:
    """A platform's part in one suite.

    Attributes:
        settings: Its entry under the suite's `platforms`.
        pipelines: For each batch size, the pipelines that ask for it.
    """

    declared: DeclaredPlatform
    settings: Settings
    pipelines: dict[int, list[str]]
    size: int


@dataclass(slots=True)
class Cell:
    """The cases of one suite, workload and platform to which the same overrides apply.

    Attributes:
        line: Where the workload is named.
        script: The workspace path of a workload that comes from `scripts`; else empty.
        options: Each option that is set, from the layer that wins.
        own: The names of those that the workload sets itself, rather than its suite.
        varying: Of `batch_size` and `python`, those of which the workload has several here.
        overridden: The names by which any of its `matrix_overrides` chooses cases.
    """

    suite: str
    workload: str
    membership: Membership
    line: int
    script: str
    options: Settings
    own: Collection[str]
    ids: list[CaseId]
    varying: Collection[str]
    overridden: Collection[str]
