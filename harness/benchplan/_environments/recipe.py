"""All that decides an environment's content."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

from benchplan._base.digests import value_digest
from benchplan._environments.layout import REVISION


@dataclass(frozen=True)
class Recipe:
    """An environment file's meaning, with its pins if it is locked.

    Attributes:
        pins: `conda` and `pip`, each a list of packages as the lock file has them; or empty.
        provider: The name of the `Provider` that builds it.
    """

    channels: list[str] = field(default_factory=list)
    conda: list[str] = field(default_factory=list)
    pip: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    pins: dict[str, Any] = field(default_factory=dict)
    provider: str = "conda_env"

    def key(self) -> str:
        return value_digest([REVISION, asdict(self)])
