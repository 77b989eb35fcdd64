"""The test that `strict = True` adds."""

from __future__ import annotations

from benchplan._bazel import runfiles


def check(_: list[str]) -> int:
    path = runfiles.Runfiles.own().find("warnings")
    assert path
    warnings = path.read_text(errors="replace")
    print(warnings or "The plan has no warnings.")
    return int(bool(warnings))
