"""All that decides an environment's content."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, field
from typing import Any

from benchplan._base.digests import value_digest
from benchplan._environments.layout import REVISION

RELOCK = "run `bazel run //PACKAGE:lock` or `benchplan lock PLAN`"


def this_machine() -> str:
    return os.uname().machine


@dataclass(frozen=True)
class Recipe:
    """An environment file's meaning, with its pins if it is locked.

    Attributes:
        pip: Lines of a requirements file; for a uv project, flags of `uv sync`.
        pins: `conda` and `pip`, each a list of packages as the lock file has them; or empty.
        provider: The name of the `Provider` that builds it.
        interpreter: What identifies its Python, where no conda package supplies that.
        constraints: Lines that limit the versions of `pip`, and install nothing.
        local: The name of each local file that is installed from, to a digest of its meaning.
        origins: Those names to absolute paths, which are no part of the key.
    """

    channels: list[str] = field(default_factory=list)
    conda: list[str] = field(default_factory=list)
    pip: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    pins: dict[str, Any] = field(default_factory=dict)
    provider: str = "conda_env"
    machine: str = field(default_factory=this_machine)
    interpreter: str = ""
    constraints: list[str] = field(default_factory=list)
    local: dict[str, str] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)

    def key(self) -> str:
        return value_digest([REVISION, {**asdict(self), "origins": {}}])
