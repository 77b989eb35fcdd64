"""Runs installers, and fetches those that we bring ourselves, pinned by hash, on first use."""

from __future__ import annotations

import errno
import importlib.util
import os
import pkgutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchplan._base.digests import value_digest
from benchplan._base.errors import InputError
from benchplan._environments import store
from benchplan._environments.cache import DOWNLOADS, INSTALLERS

# A user's configuration may name mirrors and proxies, but must not change what is installed.
PIP_SETTINGS = {
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_REQUIRE_VIRTUALENV": "0",
    "PIP_ROOT_USER_ACTION": "ignore",
    "PIP_USER": "0",
}
_NO_PIP = "{} has neither pip nor ensurepip; on Debian and Ubuntu, install python3-venv"


def run(
    tool: str, command: Sequence[str | Path], settings: Mapping[str, str], cwd: Path | None = None
) -> None:
    """Shows the output only on failure. A full disk raises OSError, all else InputError."""
    host = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}
    done = subprocess.run(
        command,
        cwd=cwd,
        env={**host, "PYTHONNOUSERSITE": "1", **settings},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if done.returncode:
        said = done.stdout.decode(errors="replace")[-8000:]
        if os.strerror(errno.ENOSPC) in said:
            raise OSError(f"{tool} ran out of disk space; `benchplan prune` frees some")
        print(said, file=sys.stderr)
        raise InputError(f"{tool} could not install it, as said above; check the pins and network")


def fetched(name: str, cache: Path) -> Path:
    """Returns the folder of the packages that `pins/NAME.txt` lists. They suit any Python."""
    pins = pkgutil.get_data(__package__, f"pins/{name}.txt")
    assert pins is not None
    lines = pins.decode().splitlines()
    entry = (
        cache / INSTALLERS
    ).resolve() / f"{name}-{value_digest([lines, os.uname().machine])[:12]}"
    return store.hold(entry, lambda folder: install_pinned(lines, folder, cache))


def install_pinned(lines: list[str], target: Path, cache: Path) -> None:
    """Installs wheels for this Python into a folder. Each of the requirements has its hashes."""
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as requirements:
        print(*lines, sep="\n", file=requirements, flush=True)
        command = [*pip(), "install", "--quiet", "--no-compile", "--no-deps", "--require-hashes"]
        command += ["--only-binary=:all:", f"--target={target}"]
        command += [f"--cache-dir={cache / DOWNLOADS / 'pip'}", "--requirement", requirements.name]
        run("pip", command, {**PIP_SETTINGS, "PIP_CONSTRAINT": os.devnull})


def pip() -> list[str]:
    """Returns the command that runs pip on this Python."""
    python = [sys.executable, "-I", "-B"]
    if found := importlib.util.find_spec("pip"):
        return [*python, str(Path(str(found.origin)).parent)]
    bundled = Path(os.__file__).parent / "ensurepip/_bundled"
    for folder in (bundled, Path("/usr/share/python-wheels")):
        for wheel in folder.glob("pip-*.whl"):
            return [*python, str(wheel / "pip")]
    raise InputError(_NO_PIP.format(sys.executable))
