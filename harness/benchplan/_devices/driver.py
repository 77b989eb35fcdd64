"""Finds NVIDIA's driver, which many containers keep where only LD_LIBRARY_PATH leads."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Mapping

# Under Bazel, the client's LD_LIBRARY_PATH. That name itself would reach the runner's own Python.
CLIENT_PATH_VARIABLE = "BENCHPLAN_CLIENT_LIBRARY_PATH"
# GKE's, and WSL's. They are searched even where a worker has cleared its environment.
USUAL_FOLDERS = ["/usr/local/nvidia/lib64", "/usr/lib/wsl/lib"]
_NVML, _CUDA = "libnvidia-ml.so.1", "libcuda.so.1"


def driver_folders(host: Mapping[str, str]) -> list[str]:
    """Returns those that the loader would not search by itself."""
    listed = [host.get(name, "") for name in ("LD_LIBRARY_PATH", CLIENT_PATH_VARIABLE)]
    return [
        folder
        for folder in dict.fromkeys([*":".join(listed).split(":"), *USUAL_FOLDERS])
        if os.path.isabs(folder)
        and (_holds(folder, _NVML) or _holds(folder, _CUDA))
        # The system's own folder would come before the libraries that an environment brings.
        and not _holds(folder, "libc.so.6")
        and os.path.basename(folder.rstrip("/")) != "stubs"
    ]


def find_library(host: Mapping[str, str]) -> ctypes.CDLL | None:
    paths = [f"{folder}/{_NVML}" for folder in driver_folders(host) if _holds(folder, _NVML)]
    for path in [*paths, _NVML]:
        try:
            return ctypes.CDLL(path)
        except OSError:
            continue
    return None


def with_driver(variables: Mapping[str, str], host: Mapping[str, str]) -> dict[str, str]:
    """Returns a workload's variables, with the driver's libraries and nvidia-smi on its paths."""
    libraries = driver_folders(host)
    nearby = (path for folder in libraries for path in (folder, os.path.dirname(folder) + "/bin"))
    programs = [folder for folder in nearby if _holds(folder, "nvidia-smi")]
    extended = {
        name: ":".join(filter(None, [variables.get(name), *folders]))
        for name, folders in (("LD_LIBRARY_PATH", libraries), ("PATH", programs))
        if folders
    }
    return {**variables, **extended}


def _holds(folder: str, name: str) -> bool:
    return os.path.exists(f"{folder}/{name}")
