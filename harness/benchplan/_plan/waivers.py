"""The files in `waivers/` beside a plan: how they are read, and how they are written."""

from __future__ import annotations

import math
import os
import re
from pathlib import Path
from typing import NamedTuple

import yaml

from benchplan._documents.diagnostics import Diagnostics, quoted
from benchplan._documents.document import Node, read_document
from benchplan._documents.kinds import (
    STRING,
    Block,
    Context,
    Key,
    ListOf,
    MappingOf,
    Scalar,
    matching,
    value_of,
)
from benchplan._documents.workspace import watch_entry
from benchplan._model.codec import VERSION_KEY
from benchplan._model.rules import BASE_KIND, BASE_KINDS, WAIVERS_FOLDER, Waiver
from benchplan._plan.values import NUMBER, WORD, integer

_VERSION = 1
_SUFFIXES = (".yml", ".yaml")
_FACTOR = re.compile(rf"\s*({NUMBER})\s*[x\N{{MULTIPLICATION SIGN}}]?\s*")
_ITEM = matching(r"(?s)(series|check|output) .+", "`series`, `check` or `output`, and a name")
_AGAIN = "make the waiver again with `waive`"
_HEADING = (
    "# Made by `benchplan waive`. It holds against one base only; delete it once it is spent.\n"
)


class WaiverFile(NamedTuple):
    """`label` is that of the waiver's case, which the plan may no longer have."""

    label: str
    waiver: Waiver


def _factor(text: str) -> float:
    found = _FACTOR.fullmatch(text)
    if not found or (factor := float(found[1].replace("_", ""))) <= 1:
        raise ValueError("write such as 1.25x")
    return factor


_FILE = Block(
    "a waiver",
    {
        VERSION_KEY: Key(integer(1, 10**6), "The version of this format."),
        "plan": Key(WORD, "The name of the plan's file."),
        "case": Key(WORD, "The label of the case."),
        "reason": Key(WORD, "Why the change is accepted."),
        "up_to": Key(
            MappingOf(WORD, Scalar("a factor above 1", _factor, STRING), "a mapping of series"),
            "For each series, the largest change for the worse that passes.",
        ),
        "lost": Key(
            ListOf(_ITEM, "a list"), "The series, checks and outputs that the change may lose."
        ),
        "faster": Key(ListOf(WORD, "a list"), "The series whose speed-up needs no proof."),
        "base": Key(MappingOf(WORD, WORD, "a mapping"), "What it was measured against."),
    },
)


def waivers_folder(plan: Path) -> Path:
    return plan.parent / WAIVERS_FOLDER


def read_waivers(
    plan: Path, root: Path, watched: set[Path], diagnostics: Diagnostics
) -> list[WaiverFile]:
    """Returns those of `plan`. Another plan in its folder may own the others."""
    folder = waivers_folder(plan)
    if not folder.is_dir():
        watch_entry(folder, watched)
        return []
    watched.add(folder)
    found = []
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in _SUFFIXES and not path.name.startswith("."):
            watched.add(path)
            own = diagnostics.about(path)
            document = read_document(path, own)
            if document and (item := _read(document, plan, os.path.relpath(path, root), own)):
                found.append(item)
    return found


def _read(document: Node, plan: Path, file: str, diagnostics: Diagnostics) -> WaiverFile | None:
    entries = document.value if isinstance(document.value, dict) else {}
    if not entries.keys() & {"up_to", "base"}:
        diagnostics.warning(document.line, f"this is no waiver, so it is ignored; {_AGAIN}")
        return None
    settings = _FILE.read(document, "a waiver", Context(diagnostics))
    if value_of(settings, VERSION_KEY, _VERSION) > _VERSION:
        diagnostics.error(settings[VERSION_KEY].line, "this is from a newer release; upgrade")
        return None
    # It accepts slowdowns, losses, speed-ups or several of these.
    lost, faster = value_of(settings, "lost", []), value_of(settings, "faster", [])
    optional = ("lost", "faster", "up_to" if lost or faster else "")
    required = [key for key in _FILE.keys if key not in optional]
    for key in required:
        if key not in settings or (settings[key].value == {} and not entries[key].value):
            line = entries.get(key, document).line
            diagnostics.error(line, f"the waiver has no {quoted(key)}; give one, or {_AGAIN}")
    values = {key: value_of(settings, key) for key in required}
    if not all(values.values()):
        return None
    base = dict(values["base"])
    commit = base.pop("commit", "")
    if base.get(BASE_KIND) not in BASE_KINDS or len(base) < 2:
        diagnostics.error(settings["base"].line, f"'base' is incomplete; {_AGAIN}")
        return None
    if values["plan"] != plan.name and os.path.isfile(plan.parent / values["plan"]):
        return None
    up_to = value_of(settings, "up_to", {})
    waiver = Waiver(file, values["reason"], up_to, base, commit, lost=lost, faster=faster)
    return WaiverFile(values["case"], waiver)


def waiver_text(plan: Path, item: WaiverFile) -> str:
    waiver = item.waiver
    document = {
        VERSION_KEY: _VERSION,
        "plan": plan.name,
        "case": item.label,
        "reason": waiver.reason,
        "up_to": {title: f"{factor:.2f}x" for title, factor in waiver.up_to.items()},
        "lost": waiver.lost,
        "faster": waiver.faster,
        "base": {**waiver.base, **({"commit": waiver.commit} if waiver.commit else {})},
    }
    document = {key: value for key, value in document.items() if value}
    return _HEADING + yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=math.inf)
