"""Runs our pinned copy of uv. It needs only the standard library, so tools/ can use it too."""

from __future__ import annotations

import ast
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from benchplan._base.locks import shared
from benchplan._environments import installers
from benchplan._environments.cache import DOWNLOADS

DEFAULT_INDEX, TRUSTED_HOSTS = "UV_DEFAULT_INDEX", "UV_INSECURE_HOST"
_FROM_PIP = {
    "index-url": DEFAULT_INDEX,
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": TRUSTED_HOSTS,
}
_OWN_INDEX_VARIABLES = (DEFAULT_INDEX, "UV_INDEX_URL", "UV_INDEX", "UV_CONFIG_FILE")
_NEUTRAL_SETTINGS = {
    "UV_COMPILE_BYTECODE": "0",
    "UV_LINK_MODE": "hardlink",
    "UV_NO_INSTALLER_METADATA": "1",  # It holds paths and times.
    "UV_NO_PROGRESS": "1",
    "UV_PYTHON_DOWNLOADS": "never",
}


def run_uv(
    arguments: list[str], prefix: Path, cache: Path, defaults: Mapping[str, str] = {}
) -> None:
    """Acts on the Python in `prefix`, from its parent. The user's variables win over `defaults`."""
    program = installers.fetched("uv", cache) / "bin/uv"
    defaults = {"UV_SYSTEM_CERTS": "1", **defaults}
    settings = {
        **{name: value for name, value in defaults.items() if name not in os.environ},
        **_NEUTRAL_SETTINGS,
        "UV_CACHE_DIR": str(cache / DOWNLOADS / "uv"),
        "UV_PROJECT_ENVIRONMENT": str(prefix),
    }
    command = [str(program), *arguments, f"--python={prefix}/bin/python"]
    with shared((cache / DOWNLOADS).with_suffix(".lock")):
        installers.run("uv", command, settings, cwd=prefix.parent)


def like_pip() -> dict[str, str]:
    """Returns the variables that make uv choose as pip does, and look where pip is set to look."""
    # A requirements file is written for pip, which takes the best version of all indexes.
    settings = {"UV_INDEX_STRATEGY": "unsafe-best-match"}
    if _has_own_settings():
        return settings
    configured = _pip_configuration()
    for section in ("global", "install", ":env:"):
        if certificates := configured.get(f"{section}.cert"):
            settings["SSL_CERT_FILE"] = certificates
        for key, variable in _FROM_PIP.items():
            places = configured.get(f"{section}.{key}", "").split()
            # pip passes over a folder that is not there, and uv stops at it.
            places = [place for place in places if not _is_absent_folder(place)]
            if places:
                settings[variable] = ("," if key == "find-links" else " ").join(places)
    return settings


def _is_absent_folder(place: str) -> bool:
    path = place.removeprefix("file://")
    return path.startswith("/") and not os.path.exists(path)


def _has_own_settings() -> bool:
    own = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    files = [Path(folder, "uv/uv.toml") for folder in (own, "/etc")]
    names_index = any(file.is_file() and b"index" in file.read_bytes() for file in files)
    return names_index or any(map(os.environ.get, _OWN_INDEX_VARIABLES))


def _pip_configuration() -> dict[str, str]:
    listed = subprocess.run([*installers.pip(), "config", "list"], capture_output=True, text=True)
    pairs = (line.split("=", 1) for line in listed.stdout.splitlines() if "=" in line)
    return {key: ast.literal_eval(value) for key, value in pairs}
