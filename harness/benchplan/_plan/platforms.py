"""The plan's platforms, their parts in suites, and the cells of cases that share options."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass

from benchplan._documents.diagnostics import Diagnostics, quoted
from benchplan._documents.kinds import Settings, value_of
from benchplan._documents.workspace import inside_root
from benchplan._model.case import Platform
from benchplan._model.case_id import CaseId
from benchplan._plan.plaidml import translate_platform

_PROCESSOR = re.compile(r"(x86_64|aarch64|armv7l|ppc64le|s390x|riscv64|arm64|amd64)$")
_LINUX_NAMES = {"arm64": "aarch64", "amd64": "x86_64"}


@dataclass(frozen=True)
class DeclaredPlatform:
    """A platform, with what the plan says of it that the runner never sees.

    Attributes:
        arch: Empty if its variant gives none; None if the variant was reported as undeclared.
    """

    platform: Platform
    arch: str | None
    settings: Settings
    size: int


def read_platforms(sections: Settings, diagnostics: Diagnostics) -> dict[str, DeclaredPlatform]:
    variants = value_of(sections, "VARIANTS", {})
    used = {
        name
        for suite in value_of(sections, "SUITES", {}).values()
        for name in value_of(suite.value or {}, "platforms", {})
    }
    platforms = {}
    for name, entry in value_of(sections, "PLATFORMS", {}).items():
        settings = entry.value or {}
        variant = value_of(settings, "variant", "")
        build = value_of(variants, variant, {})
        arch = value_of(build, "arch", "")
        if variant and variant not in variants:
            arch = None
            report = diagnostics.error if name in used else diagnostics.warning
            advice = diagnostics.hint(variant, variants, "add it to VARIANTS")
            report(settings["variant"].line, f"undeclared variant {quoted(variant)}; {advice}")
        devices = _devices(value_of(settings, "devices", []))
        accelerator = value_of(settings, "accelerator", "")
        if devices and accelerator == "none":
            message = "a platform with `accelerator: none` has no 'devices'; remove one of the two"
            diagnostics.error(settings["devices"].line, message)
        system = value_of(build, "system", "Linux")
        found = _PROCESSOR.search(arch or "") if system == "Linux" else None
        platform = Platform(
            name=name,
            variant=variant,
            system=system,
            processor=_LINUX_NAMES.get(found[1], found[1]) if found else "",
            gpu=bool(devices) or accelerator not in ("", "none"),
            accelerator=accelerator,
            devices=devices,
            device_variable=value_of(settings, "device_variable", ""),
            pool=value_of(settings, "pool", name),
            exec_properties=value_of(settings, "exec_properties", {}),
            salt=value_of(settings, "salt", ""),
            setup=_setup(settings, diagnostics),
        )
        here = os.uname().machine
        if name in used and platform.processor not in ("", here):
            diagnostics.warning(
                settings["variant"].line,
                f"the variant {quoted(variant)} is for {platform.processor}, but its tests would "
                f"get this machine's {here} programs; run them from a machine of that kind",
            )
        try:
            platform = translate_platform(platform, value_of(sections, "CONST", {}))
        except ValueError as error:
            diagnostics.error(entry.line, f"the platform {quoted(name)} {error}")
        platforms[name] = DeclaredPlatform(platform, arch, settings, entry.size)
    return platforms


def _devices(items: list[str]) -> list[str]:
    """`0,1`, as in CUDA_VISIBLE_DEVICES, is two devices."""
    ids = (part.strip() for item in items for part in item.split(","))
    return list(dict.fromkeys(filter(None, ids)))


def _setup(settings: Settings, diagnostics: Diagnostics) -> list[str]:
    script, *arguments = value_of(settings, "setup") or [""]
    if not script and not arguments:
        return []
    path = script if posixpath.isabs(script) else inside_root(script)
    if path is None or path == ".":
        advice = "give a script inside the workspace, or an absolute path on the worker"
        diagnostics.error(settings["setup"].line, f"'setup' cannot be {quoted(script)}; {advice}")
        return []
    return [path, *arguments]


@dataclass(frozen=True)
class Membership:
    """A platform's part in one suite.

    Attributes:
        settings: Its entry under the suite's `platforms`.
        pipelines: For each batch size, the pipelines that ask for it.
    """

    declared: DeclaredPlatform
    settings: Settings
    pipelines: dict[int, list[str]]
    size: int


@dataclass(slots=True)
class Cell:
    """The cases of one suite, workload and platform to which the same overrides apply.

    Attributes:
        line: Where the workload is named.
        script: The workspace path of a workload that comes from `scripts`; else empty.
        options: Each option that is set, from the layer that wins.
        own: The names of those that the workload sets itself, rather than its suite.
        varying: Of `batch_size` and `python`, those of which the workload has several here.
        overridden: The names by which any of its `matrix_overrides` chooses cases.
    """

    suite: str
    workload: str
    membership: Membership
    line: int
    script: str
    options: Settings
    own: Collection[str]
    ids: list[CaseId]
    varying: Collection[str]
    overridden: Collection[str]
