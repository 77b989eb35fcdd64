"""What a case's timing is held against. A waiver holds only against the base that it was made for.

A base is known by its content, so commits that do not reach the case leave it the same.
"""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from benchplan._base.digests import value_digest
from benchplan._base.errors import InputError
from benchplan._formats.format import FORMATS
from benchplan._model.experiment import Experiment
from benchplan._model.observation import SideName
from benchplan._model.rules import BASE_KIND, COMMIT_BASE, Waiver
from benchplan._model.side import BASE_DIGITS
from benchplan._runner.base_in_parts import base_in_parts
from benchplan._runner.job import Installation
from benchplan._runner.references import stored_files

DIGEST = "digest"


def base_of(experiment: Experiment, golden: Path) -> dict[str, str]:
    """Returns `Report.base`: the control or else the stored baseline, by kind and digest."""
    if experiment.control is None:
        figures = value_digest(_stored_figures(experiment, golden))
        return {BASE_KIND: "baseline", "baseline": figures[:BASE_DIGITS]}
    kind = COMMIT_BASE if experiment.against_commit else "control"
    return {BASE_KIND: kind, DIGEST: experiment.control.digest[:BASE_DIGITS]}


def with_waivers_checked(
    experiment: Experiment, golden: Path, installed: Mapping[SideName, Installation]
) -> Experiment:
    """A comparison of commits has its waivers, and a run of the plan as it stands others."""
    waivers = [
        replace(
            item, holds=item.holds or item.base == base_as_in(item, experiment, golden, installed)
        )
        for item in experiment.waivers
        if (item.base[BASE_KIND] == COMMIT_BASE) == experiment.against_commit
    ]
    return replace(experiment, waivers=waivers)


def base_as_in(
    waiver: Waiver, experiment: Experiment, golden: Path, installed: Mapping[SideName, Installation]
) -> dict[str, str]:
    """Returns the experiment's base in the form that this waiver was stored with."""
    if experiment.control is None or DIGEST in waiver.base:
        return base_of(experiment, golden)
    return base_in_parts(experiment, installed)


def _stored_figures(experiment: Experiment, golden: Path) -> list[object]:
    """Figures rather than bytes, since a checkout may change a file's line endings."""
    format, figures = FORMATS.get(experiment.reading.format), list[object]()
    for shard in range(experiment.case.shards):
        if path := stored_files(experiment, shard, golden).get("timing"):
            with contextlib.suppress(InputError):  # The judge reports it.
                series = format.read_baseline(path).series
                figures += [(s.title, s.unit, s.values, s.typical) for s in series]
    return figures
