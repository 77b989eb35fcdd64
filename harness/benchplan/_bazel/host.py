"""Hands this machine's own settings to local tests, without putting them into a cache key.

Which card an agent owns, or where it keeps its leases, is no reason to measure again. So they are
written beside the case files, in a file that is no test's input. bazel/private/launch.py finds it
through the link to its case file, which a remote worker does not have.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._devices.driver import CLIENT_PATH_VARIABLE
from benchplan._devices.leases import FOLDER_VARIABLE, lease_folder
from benchplan._devices.pool import mask_variables
from benchplan._devices.vendors import ORDER_VARIABLE
from benchplan._model.case import Platform
from benchplan._model.side import host_variables

_FILE = "host-variables"
_LIBRARY_PATH = "LD_LIBRARY_PATH"
_FOLDERS = (FOLDER_VARIABLE, "BENCHPLAN_CACHE")
_OTHERS = ("BENCHPLAN_WORKER", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS", _LIBRARY_PATH)


def write_host_variables(folder: Path, platforms: Iterable[Platform]) -> list[str]:
    """Returns the names of the variables, for Bazel to watch."""
    settings = {name for platform in platforms for name in _placing(platform)}
    names = [*_FOLDERS, *_OTHERS, *host_variables({*settings, *mask_variables()})]
    values = {name: os.environ[name] for name in names if name in os.environ}
    values.update({name: os.path.abspath(values[name]) for name in _FOLDERS if values.get(name)})
    if _LIBRARY_PATH in values:
        values[CLIENT_PATH_VARIABLE] = values.pop(_LIBRARY_PATH)
    with contextlib.suppress(InputError):
        lease_folder()  # A sandboxed test may be unable to create it.
    (folder / _FILE).write_bytes(os.fsencode("".join(f"{k}={v}\0" for k, v in values.items())))
    return names


def keyed_variables(platform: Platform) -> list[str]:
    """Returns the host variables that change what is measured, and so belong in the cache key."""
    return host_variables(set(platform.host_settings) - _placing(platform))


def _placing(platform: Platform) -> set[str]:
    """Returns the host settings that only say which device is free to be used."""
    if not platform.gpu:
        return set()
    placing = {*mask_variables(), ORDER_VARIABLE, platform.device_variable} - {""}
    return placing | {name for name, target in platform.host_settings.items() if target in placing}
