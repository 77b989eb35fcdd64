"""Experiments of `//ci:compare` and `//ci:bisect`, as they are handed to the plan's repository."""

from __future__ import annotations

import os
from pathlib import Path

from benchplan._base.atomic import write_json
from benchplan._base.digests import value_digest
from benchplan._base.text import read_json
from benchplan._model.codec import decode, encode
from benchplan._model.experiment import Experiment
from benchplan._plan.plan import Plan

VARIABLE = "BENCHPLAN_CONTROL"


def flag_for(experiments: list[Experiment], folder: Path) -> str:
    """Returns the flag under which Bazel's tests run these, for as long as `folder` lasts."""
    content = encode([experiment for experiment in experiments if experiment.against_commit])
    # Bazel reads the plan again when the variable changes.
    file = folder / f"control-{value_digest(content)[:12]}.json"
    write_json(file, content)
    return f"--repo_env={VARIABLE}={file}"


def experiments_of(plan: Plan) -> list[Experiment]:
    """Returns one for each case: the one that was handed over, or else the plan's own."""
    file = os.environ.get(VARIABLE)
    found = decode(read_json(Path(file)), list[Experiment]) if file else []
    handed = {experiment.case.label: experiment for experiment in found}
    return [handed.get(case.label) or Experiment.of(case) for case in plan.cases]
