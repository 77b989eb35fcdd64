"""Installs a recipe's conda packages, then its pip list."""

from __future__ import annotations

import json
import os
import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchplan._base.errors import InputError
from benchplan._base.locks import exclusive, shared
from benchplan._environments import installers
from benchplan._environments.cache import DOWNLOADS
from benchplan._environments.recipe import RELOCK, Recipe

_RELOCK = f"{RELOCK} if the change is expected"
# A user's configuration may name mirrors and proxies, but must not change what is installed.
# Each tool has only some of these flags.
_NEUTRAL_FLAGS = ("--no-pyc", "--no-pin", "--no-default-packages")
_NEUTRAL_SETTINGS = {
    f"{tool}_{name}": value
    for tool in ("CONDA", "MAMBA")
    for name, value in {
        "ADD_PIP_AS_PYTHON_DEPENDENCY": "true",
        "ALLOW_SOFTLINKS": "false",
        "ALWAYS_SOFTLINK": "false",
        "NUMBER_CHANNEL_NOTICES": "0",
        "REGISTER_ENVS": "false",
    }.items()
}


def install(recipe: Recipe, prefix: Path, cache: Path, record_pip: bool = False) -> dict[str, Any]:
    """Returns the pins of what was installed; those of pip only if `record_pip`."""
    pinned = recipe.pins.get("conda", [])
    specs = _locked_specs(recipe) or [*recipe.conda, *(["pip"] if recipe.pip else [])]
    create(prefix, recipe.channels, specs, cache)
    conda = _installed_conda(prefix)
    for package in pinned:
        if package not in conda:
            raise InputError(f"{package['name']} does not have the locked hash; {_RELOCK}")
    for package in conda if pinned else ():
        if package not in pinned:
            raise InputError(f"{package['name']} is needed but is not in the lock; {_RELOCK}")
    pip = _install_pip(recipe, prefix, cache / DOWNLOADS / "pip", record_pip) if recipe.pip else []
    return {"conda": conda, "pip": pip}


def create(prefix: Path, channels: list[str], specs: list[str], cache: Path) -> None:
    """Prefers the user's own conda program, which knows all of their settings."""
    if tool := _conda():
        _create_with_program(tool, prefix, channels, specs, cache / DOWNLOADS)
    else:
        _create_with_rattler(prefix, channels, specs, cache)


def assumed_cuda(specs: list[str]) -> str:
    """Returns the driver to solve for, from the specs alone: this machine's GPU must not matter."""
    for spec in specs:
        if match := re.match(r"(?:\S+::)?(?:cuda-version|cudatoolkit)[ =]+(\d+)", spec):
            return f"{match[1]}.99"
    return "99" if any(re.search(r"cuda|cudnn|cupy|nccl|-gpu\b", spec) for spec in specs) else ""


def assumed_cpu(specs: list[str]) -> str:
    """Returns the processor to solve for, likewise: a worker's may be older than this one."""
    for spec in specs:
        if match := re.search(r"x86_64-microarch-level[ =>]+(\d)(?:[ =]\d+_(\w+)$)?", spec):
            return match[2] or f"x86_64_v{match[1]}".removesuffix("_v1")
    return os.uname().machine


def _locked_specs(recipe: Recipe) -> list[str]:
    # A lock names no channel, so a package written `channel::name` takes it from the conda file.
    found = (re.match(r"(\S+::)([\w.+-]+)", spec) for spec in recipe.conda)
    channels = {match[2].lower(): match[1] for match in found if match}
    return [
        f"{channels.get(pin['name'], '')}{pin['name']}=={pin['version']}={pin['build']}"
        for pin in recipe.pins.get("conda", [])
    ]


def _conda() -> str | None:
    host = os.environ
    for name in ("micromamba", host.get("MAMBA_EXE"), "mamba", "conda", host.get("CONDA_EXE")):
        if name and (path := shutil.which(name)):
            return path
    return None


def _create_with_program(
    tool: str, prefix: Path, channels: list[str], specs: list[str], downloads: Path
) -> None:
    command = [tool, "create", "--yes", "--quiet", "--prefix", str(prefix), *_neutral_flags(tool)]
    command.append("--override-channels")
    command += [word for channel in channels for word in ("--channel", channel)]
    settings = {
        **_NEUTRAL_SETTINGS,
        "CONDA_PKGS_DIRS": str(downloads),
        "CONDA_OVERRIDE_CUDA": assumed_cuda(specs),
        "CONDA_OVERRIDE_ARCHSPEC": assumed_cpu(specs),
    }
    with exclusive(downloads.with_suffix(".lock")):
        installers.run("conda", [*command, *specs], settings)


def _create_with_rattler(prefix: Path, channels: list[str], specs: list[str], cache: Path) -> None:
    if "defaults" in channels:
        raise InputError("the channel `defaults` needs conda on PATH; or give the channel's URL")
    request = {
        "libraries": str(installers.fetched("rattler", cache)),
        "prefix": str(prefix),
        "channels": channels,
        "specs": specs,
        "downloads": str(cache / DOWNLOADS / "rattler"),
        "cuda": assumed_cuda(specs),
        "cpu": assumed_cpu(specs),
    }
    script = pkgutil.get_data(__package__, "rattler_install.py")
    assert script is not None
    command = [sys.executable, "-I", "-B", "-c", script.decode(), json.dumps(request)]
    with shared((cache / DOWNLOADS).with_suffix(".lock")):
        installers.run("conda", command, {})


def _neutral_flags(tool: str) -> list[str]:
    usage = subprocess.run([tool, "create", "--help"], capture_output=True).stdout
    return [flag for flag in _NEUTRAL_FLAGS if flag.encode() in usage]


def _installed_conda(prefix: Path) -> list[dict[str, str]]:
    records = [json.loads(path.read_text()) for path in sorted(prefix.glob("conda-meta/*.json"))]
    keys = ("name", "version", "build", "sha256")
    return [{key: record.get(key, "") for key in keys} for record in records]


def _install_pip(recipe: Recipe, prefix: Path, cache: Path, record: bool) -> list[dict[str, str]]:
    requirements, report = prefix.parent / "requirements.txt", prefix.parent / "report.json"
    command = [str(prefix / "bin/python"), "-I", "-m", "pip", "install", "--quiet", "--no-compile"]
    command += [
        "--no-warn-script-location",
        "--cache-dir",
        str(cache),
        "--requirement",
        str(requirements),
    ]
    batches = [recipe.pip]
    if recipe.pins:
        command.append("--no-deps")
        options = [line for line in recipe.pip if line.startswith("-")]
        lines = [_locked_requirement(package) for package in recipe.pins["pip"]]
        # pip wants hashes for all requirements or none, and a git commit has none.
        hashed = [line for line in lines if "--hash" in line]
        unhashed = [line for line in lines if "--hash" not in line]
        batches = [options + batch for batch in (hashed, unhashed) if batch]
    if record:
        command += ["--report", str(report)]
    path = f"{prefix}/bin:{os.environ.get('PATH', os.defpath)}"
    for batch in batches:
        requirements.write_text("\n".join(batch) + "\n", encoding="utf-8")
        installers.run("pip", command, {**installers.PIP_SETTINGS, "PATH": path})
    installed = json.loads(report.read_text(encoding="utf-8"))["install"] if record else []
    return sorted(map(_pip_pin, installed), key=lambda package: package["name"].lower())


def _pip_pin(item: dict[str, Any]) -> dict[str, str]:
    source = item["download_info"]
    pin = {"name": item["metadata"]["name"], "version": item["metadata"]["version"]}
    folder = f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
    if vcs := source.get("vcs_info"):
        return {**pin, "url": f"{vcs['vcs']}+{source['url']}@{vcs['commit_id']}{folder}"}
    if item.get("is_direct"):
        pin["url"] = source["url"] + folder
    algorithm, _, value = source.get("archive_info", {}).get("hash", "").partition("=")
    return {**pin, "sha256": value} if algorithm == "sha256" else pin


def _locked_requirement(pin: dict[str, str]) -> str:
    line = f"{pin['name']} @ {pin['url']}" if "url" in pin else f"{pin['name']}=={pin['version']}"
    return f"{line} --hash=sha256:{pin['sha256']}" if "sha256" in pin else line
