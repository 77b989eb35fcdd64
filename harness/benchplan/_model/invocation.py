"""The command line and the variables that a case gives its workload."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from benchplan._model.case import Build, Case, Platform

_BUILDKITE_PREFIX = "BUILDKITE_AGENT_META_DATA_"

# 1 for the treatment, and 0 for the control. A workload may choose its build by it.
SIDE_VARIABLE = "AIBENCH_TREATMENT_GROUP"


def host_setting(host: Mapping[str, str], name: str) -> str | None:
    return host.get(_BUILDKITE_PREFIX + name, host.get(name))


def host_variables(settings: Iterable[str]) -> list[str]:
    """Returns every variable from which one of these host settings can come."""
    return sorted({prefix + name for name in settings for prefix in ("", _BUILDKITE_PREFIX)})


def fill(template: str, results: str = "{results}", device: str = "{device}") -> str:
    return template.format(results=results, device=device)


def command(
    case: Case, build: Build, shard: int = 0, results: str = "{results}", device: str = "{device}"
) -> list[str]:
    words = [build.runner, *(fill(arg, results, device) for arg in build.args)]
    if case.shards > 1:
        words += ["--shard", str(shard), "--shard-count", str(case.shards)]
    return words


def platform_variables(platform: Platform, host: Mapping[str, str]) -> dict[str, str]:
    """Returns the platform's variables on this host, before a device is leased."""
    variables = dict(platform.variables)
    for setting, variable in platform.host_settings.items():
        if (value := host_setting(host, setting)) is not None:
            variables[variable] = value
    return variables
