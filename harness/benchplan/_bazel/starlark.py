"""Writes the Starlark files of a plan's repository. The plan's text enters them only as JSON."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

_PLAN = '''\
"""The plan, resolved. Pass PLAN to plan_tests."""

PLAN = struct(
    repository = str(Label("//:index.json")).rpartition("//")[0],
    environments = {{name: str(Label("@%s//:environment" % name)) for name in {names}}},
    **{table}
)
'''
_ENVIRONMENTS = '''\
"""For WORKSPACE files: declares the plan's environments, which are built when first needed."""

load("@rules_benchplan//bazel/private:environment_repository.bzl", "environment_repository")

def plan_environments():
    for name, request in {requests}.items():
        environment_repository(name = name, request = request)
'''
_BUILD = """\
package(default_visibility = ["//visibility:public"])

exports_files(glob(["**"]))

[
    filegroup(name = name, srcs = files)
    for name, files in {groups}.items()
]
"""
_DOCTOR = """\
load("@rules_benchplan//bazel/private:doctor.bzl", "doctor_tests")
load("//:plan.bzl", "PLAN")

doctor_tests(PLAN.platforms, PLAN.needs)
"""


def write_starlark(
    folder: Path, table: dict[str, Any], groups: dict[str, list[str]], requests: dict[str, str]
) -> None:
    files = {
        "plan.bzl": _PLAN.format(names=starlark_value(list(requests)), table=starlark_value(table)),
        "environments.bzl": _ENVIRONMENTS.format(requests=starlark_value(requests)),
        "BUILD.bazel": _BUILD.format(groups=starlark_value(groups)),
        "doctor/BUILD.bazel": _DOCTOR,
    }
    for name, text in files.items():
        (folder / name).write_bytes(os.fsencode(text))


def starlark_value(value: object) -> str:
    # Unescaped UTF-8, because Bazel holds labels and paths as bytes.
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return f"json.decode({json.dumps(text, ensure_ascii=False)})"
