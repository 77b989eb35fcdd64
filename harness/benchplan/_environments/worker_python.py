"""Looks at the Python that the option `interpreter` names, on the machine that runs the case."""

from __future__ import annotations

import functools
import json
import os
from pathlib import Path
from typing import NamedTuple

from benchplan._base.errors import InputError
from benchplan._environments.layout import WORKER_PYTHON

_QUERY = """
import json, os, site, sys
folders = [folder for folder in site.getsitepackages() if os.path.isdir(folder)]
print()
version = [sys.version_info[:3], getattr(sys, "abiflags", "")]
print(json.dumps([*version, sys.prefix, os.path.realpath(sys.executable), folders]))
"""
_TIMEOUT_SECONDS = 120
_REMEDY = "correct `interpreter`, or send the platform to workers that have it"


class WorkerPython(NamedTuple):
    """What the interpreter at `path` says of itself.

    Attributes:
        program: The file that runs; for a virtual environment, that of its base.
        sites: Its folders of packages, in the order in which it searches them.
    """

    path: Path
    version: list[int]
    abi_flags: str
    prefix: str
    program: str
    sites: list[str]

    def packages(self) -> dict[str, str]:
        """Goes by the names of folders, as reading the metadata of hundreds takes a second."""
        found = {"python": ".".join(map(str, self.version))}
        for site in self.sites:
            for stem, suffix in map(os.path.splitext, sorted(os.listdir(site))):
                if suffix in (".dist-info", ".egg-info", ".egg"):
                    name, _, rest = stem.partition("-")
                    found.setdefault(name.replace("_", "-"), rest.partition("-")[0] or "unknown")
        return found


def library_path() -> dict[str, str]:
    """A vendor's container names its libraries in this variable, and its Python may need them."""
    return {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ}


@functools.cache
def survey(prefix: Path) -> WorkerPython:
    """`prefix` is the provider's. Raises InputError if no Python runs at the path that it holds."""
    import subprocess  # Only a case with `interpreter` pays for it.

    path = Path((prefix / WORKER_PYTHON).read_text(encoding="utf-8"))
    place = f"the interpreter {path} on {os.uname().nodename}"
    try:
        done = subprocess.run(
            [path, "-E", "-s", "-B", "-c", _QUERY],
            env=library_path(),
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        cause = error.strerror if isinstance(error, OSError) else "it does not answer"
        raise InputError(f"{place} cannot be run ({cause}); {_REMEDY}") from None
    try:
        # A vendor's start-up files may print too.
        return WorkerPython(path, *json.loads(done.stdout.rstrip().rpartition(b"\n")[2]))
    except (ValueError, TypeError):
        said = " ".join(done.stderr.decode(errors="replace").split())[-300:] or "it says nothing"
        raise InputError(f"{place} is not a Python 3 that works ({said}); {_REMEDY}") from None
