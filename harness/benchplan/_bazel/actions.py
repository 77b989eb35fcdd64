"""What the build actions run. Each takes the path of a JSON file that its rule wrote."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from benchplan._base.atomic import write_json
from benchplan._base.digests import runfiles_digest, value_digest
from benchplan._base.errors import InputError
from benchplan._base.scratch import scratch_folder
from benchplan._bazel.runfiles import STAMP


def wheel(args: list[str]) -> None:
    from benchplan._wheels.build import build_wheel

    spec = _spec(args)
    build_wheel(spec, Path(spec["out"]))


def package(args: list[str]) -> None:
    from benchplan._wheels.package import write_package

    spec = _spec(args)
    write_package([Path(name) for name in spec["sources"]], Path(spec["out"]))


def select(args: list[str]) -> None:
    """Leaves its error for `install` to raise, so that `//ci:report` still builds."""
    from benchplan._wheels.package import select, wheels_content, wheels_digest

    spec = _spec(args)
    try:
        sources = [Path(name) for name in spec["sources"]]
        wheels = select(sources, spec["wheels"], spec["version"], Path(spec["folder"]))
        stamp = {
            "digest": wheels_digest(wheels),
            "content": wheels_content(wheels),
            "wheels": [path.name for path in wheels],
        }
    except InputError as error:
        stamp = {"digest": "", "error": str(error)}
    write_json(Path(spec["out"]), {**stamp, "unoptimized": spec["unoptimized"]})


def install(args: list[str]) -> None:
    from benchplan._environments.store import acquire
    from benchplan._wheels.install import install

    spec = _spec(args)
    stamp = json.loads(Path(spec["stamp"]).read_bytes())
    if "error" in stamp:
        raise InputError(stamp["error"])
    with scratch_folder() as scratch:
        prefix = acquire(Path(spec["environment"]), scratch) if spec["environment"] else None
        install([Path(spec["folder"], name) for name in stamp["wheels"]], prefix, Path(spec["out"]))
    write_json(Path(spec["out"], STAMP), stamp)


def describe_targets(args: list[str]) -> None:
    spec = _spec(args)
    for target in spec["targets"].values():
        target["digest"] = runfiles_digest(
            {at: Path(spec["files"][at]) for at in target["runfiles"]}
        )
    digest = value_digest({label: target["digest"] for label, target in spec["targets"].items()})
    described = {key: spec[key] for key in ("targets", "unoptimized")}
    write_json(Path(spec["out"]), {"digest": digest, **described})


def _spec(args: list[str]) -> Any:
    return json.loads(Path(args[0]).read_bytes())
