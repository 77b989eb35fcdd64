"""Solves and installs a recipe's Python packages with uv."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from benchplan._base.errors import InputError
from benchplan._environments.recipe import RELOCK, Recipe
from benchplan._environments.requirements_file import PROJECT, PYLOCK, WHEELS, has_hashes
from benchplan._environments.uv_program import DEFAULT_INDEX, TRUSTED_HOSTS, like_pip, run_uv


def install(recipe: Recipe, prefix: Path, cache: Path) -> None:
    """Installs beside the Python in `prefix`."""
    if PROJECT in recipe.origins:
        project = Path(recipe.origins[PROJECT]).parent
        if not (project / "uv.lock").exists():
            raise InputError(f"no uv.lock lies beside it; {RELOCK}")
        sync = ["sync", "--locked", "--inexact", "--no-install-workspace", f"--project={project}"]
        run_uv([*sync, *recipe.pip], prefix, cache)
    elif PYLOCK in recipe.origins:
        run_uv(["pip", "install", "--requirements", recipe.origins[PYLOCK]], prefix, cache)
    elif pins := recipe.pins.get("pip"):
        options = [line for line in recipe.pip if line.startswith("-")]
        files = _stage(recipe, [*options, *map(_locked_line, pins)], prefix.parent)
        _run_like_pip(["install", "--no-deps", *files], recipe, prefix, cache)
    else:
        strict = ["--require-hashes"] if has_hashes(recipe.pip) else []
        files = _stage(recipe, recipe.pip, prefix.parent)
        _run_like_pip(["install", *strict, *files], recipe, prefix, cache)


def solve(recipe: Recipe, prefix: Path, cache: Path) -> list[dict[str, Any]]:
    """Returns the pins of a requirements file, for the Python in `prefix`."""
    solved = prefix.parent / "solved.txt"
    *constraints, _, requirements = _stage(recipe, recipe.pip, prefix.parent)
    command = ["compile", "--generate-hashes", "--no-annotate", "--no-header"]
    command += [f"--output-file={solved}", *constraints, requirements]
    _run_like_pip(command, recipe, prefix, cache)
    lines = solved.read_text(encoding="utf-8").replace("\\\n", "").splitlines()
    return [_pin(line) for line in lines if line.strip() and not line.startswith(("#", "-"))]


def lock_project(recipe: Recipe, prefix: Path, cache: Path) -> None:
    """Brings a project's uv.lock up to date."""
    project = Path(recipe.origins[PROJECT]).parent
    run_uv(["lock", f"--project={project}"], prefix, cache)


def _stage(recipe: Recipe, lines: list[str], folder: Path) -> list[str]:
    """Writes the files that uv reads, and returns the arguments that name them."""
    (folder / WHEELS).mkdir()
    for name, origin in recipe.origins.items():
        (folder / name).symlink_to(origin)
    arguments = []
    constraints = {"constraints": recipe.constraints} if recipe.constraints else {}
    for kind, content in {**constraints, "requirements": lines}.items():
        (folder / f"{kind}.txt").write_text("\n".join(content) + "\n", encoding="utf-8")
        arguments += [f"--{kind}", f"{kind}.txt"]
    return arguments


def _pin(line: str) -> dict[str, Any]:
    text, *hashes = (part.strip() for part in line.split("--hash=sha256:"))
    if text.startswith("./"):
        name, version = re.split("-", Path(text).name, maxsplit=2)[:2]
        return {"name": name, "version": version, "url": text, "hashes": hashes}
    name, at, url = text.partition(" @ ")
    if at:
        return {"name": name, "version": "", "url": url, "hashes": hashes}
    from packaging.requirements import Requirement  # It is slow to load.

    requirement = Requirement(text)
    version = str(requirement.specifier).lstrip("=")
    return {"name": requirement.name, "version": version, "hashes": hashes}


def _locked_line(pin: dict[str, Any]) -> str:
    line = f"{pin['name']} @ {pin['url']}" if "url" in pin else f"{pin['name']}=={pin['version']}"
    return " --hash=sha256:".join([line, *pin.get("hashes", [])])


def _run_like_pip(arguments: list[str], recipe: Recipe, prefix: Path, cache: Path) -> None:
    """Adds as flags the options that pip heeds in a requirements file, and uv does not."""
    settings, lines = like_pip(), [*recipe.pip, *recipe.constraints]
    if any(line.startswith(("-i", "--index-url")) for line in recipe.pip):
        settings.pop(DEFAULT_INDEX, None)
    flags = ["--prerelease=allow"] if "--pre" in lines else []
    found = (re.fullmatch(r"--trusted-host[ =](.+)", line) for line in lines)
    hosts = [match[1].strip("'\"") for match in found if match]
    # The flag would replace the hosts of the variable.
    hosts += {**settings, **os.environ}.get(TRUSTED_HOSTS, "").split()
    flags += [f"--allow-insecure-host={host}" for host in hosts]
    run_uv(["pip", *arguments, *flags], prefix, cache, settings)
