"""Other commits' builds, as `//ci:compare` and `//ci:bisect` hand them to the plan's repository."""

from __future__ import annotations

import os
from pathlib import Path

from msgspec import Struct

from benchplan._base.atomic import write_json
from benchplan._base.digests import value_digest
from benchplan._base.text import read_json
from benchplan._model.case import Case
from benchplan._model.codec import decode, encode
from benchplan._workflows.commits.taken import Taken

VARIABLE = "BENCHPLAN_CONTROL"


class Substitution(Struct, frozen=True):
    """What runs in place of one case of the plan. A side that is None is the checkout's."""

    case: Case
    control: Taken | None = None
    treatment: Taken | None = None


def flag_for(substitutions: list[Substitution], folder: Path) -> str:
    """Returns the flag under which Bazel's tests run these, for as long as `folder` lasts."""
    content = encode(substitutions)
    # Bazel reads the plan again when the variable changes.
    file = folder / f"control-{value_digest(content)[:12]}.json"
    write_json(file, content)
    return f"--repo_env={VARIABLE}={file}"


def read_substitutions() -> dict[str, Substitution]:
    """Returns them by the case's label."""
    file = os.environ.get(VARIABLE)
    found = decode(read_json(Path(file)), list[Substitution]) if file else []
    return {item.case.label: item for item in found}
