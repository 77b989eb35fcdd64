"""Names the packages that a `py_binary` runner brings from its pip hub."""

from __future__ import annotations

import re

from benchplan._runner.job import Side

# rules_python unpacks each wheel into a repository of its own.
_METADATA = re.compile(r"[^/]+/site-packages/([^/-]+)-([^/-]+)\.dist-info/METADATA")


def hub_packages(side: Side) -> dict[str, str]:
    """Returns each one's version; nothing for any other runner."""
    target, base = side.files.targets.get(side.build.runner), side.files.runfiles
    if not (target and base):
        return {}
    # Another commit's target comes with no list, and its folder holds nothing of ours.
    locations = target.runfiles or [
        str(path.relative_to(base)) for path in base.glob("*/site-packages/*.dist-info/METADATA")
    ]
    found = filter(None, map(_METADATA.fullmatch, sorted(locations)))
    return {match[1].replace("_", "-"): match[2] for match in found}
