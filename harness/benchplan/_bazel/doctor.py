"""The test that examines whichever machine gets a platform's tests, such as a remote worker."""

from __future__ import annotations

import json
from pathlib import Path

from benchplan._base.digests import value_digest
from benchplan._bazel import runfiles
from benchplan._model.case import Case
from benchplan._model.codec import decode, encode
from benchplan._workflows.doctor import Needs, as_text, examine, has_problem, needs_of


def write_needs(repository: Path, cases: list[Case]) -> dict[str, str]:
    """Returns each platform's file in the package `doctor`."""
    (repository / "doctor").mkdir()
    files = {}
    for name, needs in needs_of(case for case in cases if case.platform.is_linux).items():
        files[name] = f"{value_digest(name)[:24]}.json"
        (repository / "doctor" / files[name]).write_text(json.dumps(encode(needs)))
    return files


def test(args: list[str]) -> int:

    sections = examine([decode(runfiles.load(runfiles.Runfiles.own().find("case")), Needs)])
    print(as_text(sections))
    return int(has_problem(sections))
