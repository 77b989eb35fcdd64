"""Resolves PLATFORMS against VARIANTS and CONST."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass

from benchplan._documents.diagnostics import Diagnostics, quoted
from benchplan._documents.kinds import Settings, value_of
from benchplan._documents.workspace import inside_root
from benchplan._model.case import Platform
from benchplan._plan.plaidml import translate_platform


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
        platform = Platform(
            name=name,
            variant=variant,
            system=value_of(build, "system", "Linux"),
            gpu=bool(devices) or accelerator not in ("", "none"),
            accelerator=accelerator,
            devices=devices,
            device_variable=value_of(settings, "device_variable", ""),
            pool=value_of(settings, "pool", name),
            exec_properties=value_of(settings, "exec_properties", {}),
            salt=value_of(settings, "salt", ""),
            setup=_setup(settings, diagnostics),
        )
        platform = translate_platform(platform, value_of(sections, "CONST", {}))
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
