"""Builds a workload's environment variables from nothing, so that the host's cannot leak in."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._environments.layout import MANIFEST
from benchplan._environments.worker_python import library_path, survey

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
_SOURCE_TIMEOUT_SECONDS = 300
# The script's own output goes to stderr; a script that calls `exit` prints no variables.
_SOURCE = 'script=$1; shift; source "$script" "$@" >&2 || {on_failure}; exec /usr/bin/env -0'


def base_variables(home: Path) -> dict[str, str]:
    # Without these, `torch.compile` fails in a container whose uid has no name.
    user = os.environ.get("USER") or os.environ.get("LOGNAME") or "benchplan"
    return {
        "USER": user,
        "LOGNAME": user,
        "PATH": SYSTEM_PATH,
        "HOME": str(home),
        "TMPDIR": str(home),
        "LANG": "C.UTF-8",
        "PYTHONNOUSERSITE": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1",
    }


def activated(provider: str, prefix: Path, variables: Mapping[str, str]) -> dict[str, str]:
    """Returns a workload's variables, once it runs in the environment at `prefix`."""
    if provider == "interpreter":
        path = f"{prefix}/bin:{survey(prefix).path.parent}:{variables['PATH']}"
        return {**library_path(), **variables, "PATH": path}
    active = {**variables, "PATH": f"{prefix}/bin:{variables['PATH']}"}
    return _conda_activate(prefix, active) if provider == "conda_env" else active


def _conda_activate(prefix: Path, variables: Mapping[str, str]) -> dict[str, str]:
    active = {**variables, "CONDA_PREFIX": str(prefix)}
    for declared in sorted(prefix.glob("etc/conda/env_vars.d/*")):
        active.update(json.loads(declared.read_bytes()))
    active.update(json.loads((prefix / MANIFEST).read_bytes())["variables"])
    for script in sorted(prefix.glob("etc/conda/activate.d/*.sh")):
        # Conda ignores their status, and many end on a test that is false.
        active = source([str(script)], active, lambda said: "", strict=False)
    return active


def source(
    script: list[str],
    variables: Mapping[str, str],
    redact: Callable[[str], str],
    strict: bool = True,
) -> dict[str, str]:
    """Returns the variables after bash has sourced `script`, a path and its arguments.

    What a script that fails has said goes through `redact`.
    """
    import subprocess

    shell = shutil.which("bash", path=SYSTEM_PATH) or "bash"
    program = _SOURCE.format(on_failure="exit" if strict else ":")
    command = [shell, "--norc", "-c", program, "bash", *script]
    try:
        done = subprocess.run(
            command,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SOURCE_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"{script[0]} did not end in {_SOURCE_TIMEOUT_SECONDS} s") from None
    if done.returncode or not done.stdout:
        said = " ".join(redact(done.stderr.decode(errors="replace")).splitlines()[-3:])[:500]
        raise InputError(f"sourcing {script[0]} failed with status {done.returncode}: {said}")
    pairs = (os.fsdecode(item).partition("=") for item in done.stdout.split(b"\0") if item)
    return {name: value for name, _, value in pairs if name not in ("_", "SHLVL", "PWD", "OLDPWD")}
