"""This machine's cache: where it is, and how it stays within a size.

An entry is a folder NAME beside three files: NAME.ready, written last, which holds its size;
NAME.fill, locked by whoever creates or removes it; and NAME.use, on which users hold a shared lock.
While an archive is built, its packages are installed in NAME.work.
"""

from __future__ import annotations

import contextlib
import json
import os
import pwd
from pathlib import Path

from benchplan._base import scratch
from benchplan._base.locks import exclusive

UNPACKED, ARCHIVES, MASTERS, INSTALLERS = "environments", "archives", "masters", "installers"
# Each is guarded by a file of its name with `.lock`.
DOWNLOADS, SOLVING = "downloads", "solving"
WORK = ".work"
# Holds other commits' files and builds, as entries.
COMMITS = "commits"
DEFAULT_LIMIT_GB = 50.0


def cache_root() -> Path:
    if explicit := os.environ.get("BENCHPLAN_CACHE"):
        return Path(explicit).absolute()
    if base := os.environ.get("XDG_CACHE_HOME"):
        return Path(base, "benchplan").absolute()
    # Bazel unsets a test's HOME, or points it at a temporary folder.
    home = None if "TEST_TMPDIR" in os.environ else os.environ.get("HOME")
    try:
        return Path(home or pwd.getpwuid(os.getuid()).pw_dir, ".cache", "benchplan")
    except KeyError:
        return Path("/var/tmp", f"benchplan-{os.getuid()}")


def limit_bytes() -> float:
    try:
        return float(os.environ["BENCHPLAN_CACHE_GB"]) * 1e9
    except (KeyError, ValueError):
        return DEFAULT_LIMIT_GB * 1e9


def prune(root: Path, limit: float) -> tuple[int, int]:
    """Removes the entries used longest ago, except those in use. Returns bytes freed and kept."""
    entries = [
        entry.with_suffix("")
        for kind in (UNPACKED, ARCHIVES, MASTERS, INSTALLERS, COMMITS)
        for entry in root.glob(f"{kind}/*.use")
    ]
    present = (entry for entry in entries if entry.exists() or entry.with_suffix(WORK).exists())
    sizes = {entry: _size(entry) for entry in present}
    freed, kept = 0, sum(sizes.values())
    for entry in sorted(sizes, key=lambda entry: entry.with_suffix(".use").stat().st_mtime):
        if kept <= limit and sizes[entry]:  # Without a size it is the debris of a killed run.
            continue
        with exclusive(entry.with_suffix(".fill"), wait=False) as idle:  # noqa: SIM117
            with exclusive(entry.with_suffix(".use"), wait=False) as unused:
                if idle and unused and _size(entry) == sizes[entry]:
                    remove(entry)
                    freed, kept = freed + sizes[entry], kept - sizes[entry]
    return freed, kept


def remove(entry: Path) -> None:
    scratch.remove(entry.with_suffix(".ready"))
    for folder in (entry, entry.with_suffix(WORK)):
        with contextlib.suppress(OSError):  # What stays has no marker, so the next prune retries.
            scratch.remove(folder)


def _size(entry: Path) -> int:
    try:
        return int(json.loads(entry.with_suffix(".ready").read_bytes())["bytes"])
    except (OSError, ValueError, KeyError, TypeError):
        return 0
