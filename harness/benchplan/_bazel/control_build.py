"""Builds, from another commit, what some cases need as their control."""

from __future__ import annotations

import json
import os
import shutil
import sys
from dataclasses import asdict
from pathlib import Path

from benchplan._base.atomic import write_json
from benchplan._base.digests import value_digest
from benchplan._base.scratch import remove
from benchplan._bazel import control
from benchplan._bazel.bundles import Built, write_bundle
from benchplan._bazel.commands import bazel, git
from benchplan._bazel.wiring import Wiring
from benchplan._model.case import Case

# A target's executable, or None, and then its files.
_DESCRIBE = (
    "json.encode([[f.path, f.short_path] if f else None "
    "for f in [target.files_to_run.executable] + target.files.to_list()])"
)


def build_control(
    wiring: Wiring, cases: list[Case], commit: str, work: Path, flags: list[str]
) -> Path:
    """Returns a folder that `OtherCommit.from_environment` reads."""
    root = _check_out(commit, work / "checkout")
    for old in work.glob("built-*"):
        remove(old)
    variants = {c.platform.variant for c in cases if c.treatment.wheels and c.platform.is_linux}
    used = {name if name in wiring.packages else control.ANY_VARIANT for name in variants}
    packages = {name: labels for name, labels in wiring.packages.items() if name in used}
    targets = {
        label: wiring.package + label if label.startswith(":") else label
        for case in cases
        for label in control.compared_labels(case)
    }
    folder = work / f"built-{value_digest([commit, packages, targets, flags])[:12]}"
    folder.mkdir()
    other = control.OtherCommit(str(root), commit=commit)
    if targets or packages:
        try:
            targets = {name: label for name, label in targets.items() if _exists(root, label)}
            labels = {*targets.values(), *(name for names in packages.values() for name in names)}
            outputs = _build(root, sorted(labels), flags) if labels else {}
        finally:
            bazel(["shutdown"], root, check=False)
        for variant, names in packages.items():
            files = [file for name in names for file in outputs[name].files.values()]
            other.packages[variant] = [_copy(file, folder) for file in files]
        for name, label in targets.items():
            other.bundles[name] = str(folder / f"{value_digest(name)[:12]}.tar")
            write_bundle(Path(other.bundles[name]), outputs[label])
    write_json(folder / control.MANIFEST, asdict(other))
    return folder


def _check_out(commit: str, checkout: Path) -> Path:
    """Clones, borrowing the objects: the user's files, index and worktrees stay as they are."""
    top, inside = git("rev-parse", "--show-toplevel"), git("rev-parse", "--show-prefix")
    remove(checkout)
    git("clone", "--quiet", "--shared", "--no-checkout", top, str(checkout))
    if git("rev-parse", "--is-shallow-repository") == "true":  # Such a clone shares nothing.
        git("-C", str(checkout), "fetch", "--quiet", "--update-shallow", top, commit)
    git("-C", str(checkout), "checkout", "--quiet", "--detach", commit)
    if (checkout / ".gitmodules").exists():
        git("-C", str(checkout), "submodule", "update", "--quiet", "--init", "--recursive")
    if Path("user.bazelrc").is_file():
        shutil.copyfile("user.bazelrc", checkout / inside / "user.bazelrc")
    return checkout / inside


def _exists(root: Path, label: str) -> bool:
    """False for a target that is new since the commit. Other failures are left to the build."""
    said = bazel(["query", label], root, check=False, capture=True).stderr
    if "no such target" in said or "BUILD file not found" in said:
        print(f"benchplan: {label} is new, so its cases run as the plan has them", file=sys.stderr)
        return False
    return True


def _build(root: Path, labels: list[str], flags: list[str]) -> dict[str, Built]:
    flags = [*flags, "--remote_download_outputs=toplevel", "--build_runfile_links"]
    bazel(["build", *flags, "--", *labels], root)
    execroot = Path(bazel(["info", *flags, "execution_root"], root, capture=True).stdout.strip())

    def locate(path: str, short_path: str) -> tuple[str, Path]:
        sources = execroot.parents[1] if path.startswith("external/") else root
        location = os.path.normpath(f"{execroot.name}/{short_path}")
        return location, (execroot if path.startswith("bazel-out/") else sources) / path

    outputs = {}
    for label in labels:
        query = ["cquery", *flags, "--output=starlark", f"--starlark:expr={_DESCRIBE}", label]
        program, *files = json.loads(bazel(query, root, capture=True).stdout.splitlines()[0])
        located = dict(locate(*file) for file in files)
        outputs[label] = Built(located, locate(*program) if program else None)
    return outputs


def _copy(file: Path, folder: Path) -> str:
    target = folder / value_digest(str(file))[:12] / file.name
    target.parent.mkdir(exist_ok=True)
    return str(shutil.copyfile(file, target))
