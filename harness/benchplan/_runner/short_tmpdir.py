"""Keeps a workload's TMPDIR short, as multiprocessing and Ray put Unix sockets under it."""

from __future__ import annotations

import contextlib
import os
import tempfile

# The path of a socket has 107 bytes, of which Ray adds about 70.
_LONGEST = 35


def with_short_tmpdir(variables: dict[str, str], stack: contextlib.ExitStack) -> dict[str, str]:
    """A link stands in for a long one, so the files stay on the disk that the host chose."""
    if len(os.fsencode(variables.get("TMPDIR", ""))) <= _LONGEST:
        return variables
    try:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="benchplan-", dir="/tmp"))
        os.symlink(variables["TMPDIR"], f"{folder}/tmp")
    except OSError:
        return variables
    return {**variables, "TMPDIR": f"{folder}/tmp"}
