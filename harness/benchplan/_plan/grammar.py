"""The sections of a plan, and the keys that each may hold."""

from __future__ import annotations

from itertools import starmap, takewhile
from typing import Any

from benchplan._documents.diagnostics import Diagnostics, quoted
from benchplan._documents.document import Keys, Node
from benchplan._documents.kinds import (
    TEXT,
    VARIABLE,
    Block,
    Context,
    Key,
    ListOf,
    MappingOf,
    Named,
    Settings,
)
from benchplan._plan import values
from benchplan._plan.axes import Overrides, declared_axes
from benchplan._plan.options import (
    ARGUMENTS,
    CONTROL,
    ENV,
    IGNORED,
    IGNORED_OPTIONS,
    MATRIX,
    OPTIONS,
)
from benchplan._plan.values import NAME, WORD, KnownPlatform, choice, integer, number

_BUILD_JOB_KEYS = ("env", "bazel_config", "experimental", "build_root", "build_type", "check")


class _Options(Block):
    """Refuses two slips of indentation that would leave a valid plan without one of its gates."""

    def read(self, node: Node, key: str, context: Context) -> Any:
        entries = node.value if isinstance(node.value, dict) else {}
        if "control" in entries and entries["control"].null:
            message = "'control' is empty; indent its keys under it, or write 'control: no'"
            context.diagnostics.error(entries["control"].line, message)
        above = takewhile(lambda entry: entry[0] != "metrics", entries.items())
        if "metrics" in entries and any(starmap(_holds_whole_quarantine, above)):
            problem = "a quarantine above covers the whole case, and not only these 'metrics'"
            advice = "indent them under it, or move them above it"
            context.diagnostics.error(entries["metrics"].line, f"{problem}; {advice}")
        return super().read(node, key, context)


def _holds_whole_quarantine(name: str, node: Node) -> bool:
    if not isinstance(node.value, dict):
        return False
    if name == "quarantine":
        return "metrics" not in node.value
    return any(starmap(_holds_whole_quarantine, node.value.items()))


class _Workloads(Named):
    def read(self, node: Node, key: str, context: Context) -> Any:
        control = node.value.get("control") if isinstance(node.value, dict) else None
        if control and isinstance(control.value, dict) and control.value.keys() <= {*CONTROL.keys}:
            message = "'control' stands among the workloads; indent it under one, or rename it"
            context.diagnostics.error(control.line, message)
        return super().read(node, key, context)


class _Overrides(Named):
    def read(self, node: Node, key: str, context: Context) -> Any:
        if not isinstance(node.value, dict):
            return {} if node.value == [] else self.refuse(node, key, context)
        entries = {}
        for name, item in node.value.items():
            # What stands under a name that is no platform's need not be options.
            entries[name] = item if name in context.platforms else Node({}, item.line)
            if name in context.platforms and item.null:
                message = f"the override for {quoted(name)} is empty; indent its options under it"
                context.diagnostics.error(item.line, message)
        return super().read(Node(entries, node.line), key, context)


CONST = Block(
    "CONST",
    {
        "efficiency_baseline": Key(
            KnownPlatform(),
            "The platform whose goldens give every case's outputs and efficiency. By default, "
            "a case's outputs are held against its own platform's.",
        ),
        "gpu_flops": Key(
            MappingOf(WORD, number(10**12, zero=False), "a mapping of devices to GFLOP/s"),
            "Each device's peak speed, for efficiency. A platform with a listed device is a GPU "
            "platform.",
        ),
        "run_false_alarm_rate": Key(
            number(0.5, zero=False, percent=True),
            "The most that an unchanged run of the whole plan may be red by timing against "
            "controls. The cases share it, except those that set `false_alarm_rate`.",
            "1%",
        ),
        "golden": Key(values.PATH, "The folder of goldens. By default `golden` beside the plan."),
    },
)

VARIANT = Block(
    "a variant",
    {
        "arch": Key(TEXT, "The wheels' platform tag, for `{arch}`."),
        "system": Key(
            choice(("Linux", "Darwin", "Windows")),
            "Cases of other systems than Linux load, and are skipped.",
            "Linux",
        ),
        **dict.fromkeys(_BUILD_JOB_KEYS, IGNORED),
    },
)

PLATFORM = Block(
    "an entry of PLATFORMS",
    {
        "variant": Key(NAME, "An entry of `VARIANTS`."),
        "pool": Key(TEXT, "The remote workers that run its tests. By default, its name."),
        "exec_properties": Key(
            MappingOf(WORD, TEXT, "a mapping of properties"),
            "Further remote-execution properties of its tests, such as a container image.",
        ),
        "accelerator": Key(
            choice(("nvidia", "amd", "intel", "none")),
            "The maker of the device that each of its tests leases, which must then be there and "
            "work. `none` hides every card from its workloads.",
        ),
        "devices": Key(
            ListOf(WORD, "a list of device ids"),
            "The devices that its tests lease. Makes it a GPU platform.",
        ),
        "device_variable": Key(
            VARIABLE, "The variable that selects a device, if it cannot be worked out."
        ),
        "salt": Key(TEXT, "Change it to measure the platform's cached cases again."),
        "setup": Key(
            ListOf(TEXT, "a script, or a list of it and its arguments"),
            "Sourced before the workload. An absolute path is on the worker; any other is in the "
            "workspace.",
        ),
        "env": Key(ENV, "Variables that lie underneath the option `env`."),
    },
)

SUITE_PLATFORM = Block(
    "an entry of a suite's platforms",
    {
        "pipelines": Key(
            ListOf(NAME, "a list of names", unique=True),
            "The pipelines that its cases join. With none, the cases still exist.",
        ),
        **dict.fromkeys(
            ("prepend_args", "args", "append_args"),
            Key(ARGUMENTS, "Goes just before the option of this name."),
        ),
    },
)

PARAMS = Block(
    "an entry of params",
    {
        "batch_sizes": Key(
            ListOf(integer(0, 10**12), "a list of whole numbers", unique=True),
            "One case for each; 0 means none.",
            "0",
        )
    },
)

# These say which cases there are, so they cannot differ among them.
_MULTIPLIERS = (*MATRIX, "python")
_COMBINATION = _Options(
    "an entry of matrix_overrides",
    {name: key for name, key in OPTIONS.items() if name not in _MULTIPLIERS},
)
MATRIX_OVERRIDES = {
    "matrix_overrides": Key(
        Overrides(_COMBINATION), "Options that hold for some combinations only."
    )
}

OVERRIDE = _Options("a platform override", {**OPTIONS, **MATRIX_OVERRIDES, **IGNORED_OPTIONS})

WORKLOAD = _Options(
    "a workload",
    {
        "skip_platforms": Key(
            ListOf(KnownPlatform(), "a list of platforms"), "Platforms on which it has no case."
        ),
        "platform_overrides": Key(
            _Overrides(KnownPlatform(), OVERRIDE, "a mapping of platforms to options"),
            "Options that hold on one platform only.",
        ),
        **OVERRIDE.keys,
    },
)

SUITE = _Options(
    "a suite",
    {
        "platforms": Key(
            Named(NAME, SUITE_PLATFORM, "a mapping of platforms"), "Where its workloads run."
        ),
        "params": Key(
            Named(NAME, PARAMS, "a mapping of pipelines"), "The batch sizes of each pipeline."
        ),
        "workloads": Key(_Workloads(NAME, WORKLOAD, "a mapping of workloads"), "What it runs."),
        "scripts": Key(
            ListOf(values.PATH, "a list of globs"), "Each file that matches is a workload."
        ),
        **OVERRIDE.keys,
    },
)

PLAN = Block(
    "the plan's top level",
    {
        "CONST": Key(CONST, "Settings of the whole plan."),
        "PLATFORMS": Key(Named(NAME, PLATFORM, "a mapping of platforms"), "Where cases can run."),
        "VARIANTS": Key(Named(NAME, VARIANT, "a mapping of variants"), "The package's builds."),
        "SUITES": Key(Named(NAME, SUITE, "a mapping of suites"), "The workloads, in groups."),
    },
)

# Where several blocks have a key, the last says where it belongs.
_HOMES = {
    **{
        name: block.place
        for block in (
            CONTROL,
            PLAN,
            CONST,
            VARIANT,
            PLATFORM,
            SUITE_PLATFORM,
            PARAMS,
            SUITE,
            WORKLOAD,
        )
        for name in block.keys
    },
    **dict.fromkeys(OVERRIDE.keys, "a suite, a workload or a platform override"),
}


def may_repeat(keys: Keys) -> bool:
    """Whether the keys lead to a suite's platforms, of which PlaidML's plan repeats some."""
    return len(keys) == 3 and (keys[0], keys[2]) == ("SUITES", "platforms")


def read_sections(document: Node, diagnostics: Diagnostics) -> Settings:
    """Checks every key and value on its own. A wrong value is reported and becomes None."""
    declared = document.value.get("PLATFORMS") if isinstance(document.value, dict) else None
    names = [name.value for name, _ in Named.entries(declared)] if declared else []
    platforms = dict.fromkeys(name for name in names if isinstance(name, str))
    context = Context(diagnostics, platforms, _HOMES, declared_axes(document))
    return PLAN.read(document, "the plan", context) or {}
