"""Finds where a plan asks for what a case's hardware cannot give."""

from __future__ import annotations

import os
import re
from pathlib import Path

from msgspec.structs import replace

from benchplan._documents.diagnostics import Diagnostics, quoted
from benchplan._model.case import Case, Environment
from benchplan._model.own_series import DEVICE_ENERGY
from benchplan._plan.cell import Cell
from benchplan._plan.platforms import DeclaredPlatform

_PROCESSOR = re.compile(r"(x86_64|aarch64|armv7l|ppc64le|s390x|riscv64|arm64|amd64)$")
_LINUX_NAMES = {"arm64": "aarch64", "amd64": "x86_64"}
_ENERGY_IN_BENCH = (
    f"'{DEVICE_ENERGY}' cannot be judged with this format, which makes fewer calls of a slower "
    "kernel; measure a workload that does a fixed amount of work"
)


class HardwareChecks:
    def __init__(
        self, platforms: dict[str, DeclaredPlatform], root: Path, diagnostics: Diagnostics
    ) -> None:
        self._platforms, self._root, self._diagnostics = platforms, root, diagnostics
        self._foreign = {name: _foreign_processor(entry) for name, entry in platforms.items()}
        self._checked: set[tuple[Environment, str]] = set()

    def checked(self, case: Case, cell: Cell) -> Case:
        """Warns, and returns the case with those mistakes that rule out launching it."""
        mistakes, name = [], case.platform.name
        if message := self._foreign[name]:
            mistakes.append((self._platforms[name].settings["variant"].line, message))
        if case.sampling.conversing and DEVICE_ENERGY in case.own_series:
            mistakes.append((cell.options["format"].line, _ENERGY_IN_BENCH))
        if case.platform.gpu and case.environment:
            self._check_torch(case.environment, name, cell)
        for line, message in mistakes:
            self._diagnostics.warning(line, message)
        placed = [self._diagnostics.placed(line, message) for line, message in mistakes]
        return replace(case, mistakes=[*case.mistakes, *placed]) if placed else case

    def _check_torch(self, environment: Environment, platform: str, cell: Cell) -> None:
        if (environment, platform) in self._checked:
            return
        self._checked.add((environment, platform))
        from benchplan._environments.gpu_stack import gpu_stack

        if gpu_stack(replace(environment, file=str(self._root / environment.file))).cpu_torch:
            self._diagnostics.warning(
                cell.options[environment.provider].line,
                f"{environment.file} gives the GPU platform {quoted(platform)} a CPU build of "
                "PyTorch; ask for a GPU build, such as conda's `pytorch=*=cuda*`",
            )


def _foreign_processor(entry: DeclaredPlatform) -> str:
    found, here = _PROCESSOR.search(entry.arch or ""), os.uname().machine
    if not (found and entry.platform.is_linux) or _LINUX_NAMES.get(found[1], found[1]) == here:
        return ""
    return (
        f"the variant {quoted(entry.platform.variant)} is for {found[1]}, but its tests would get "
        f"this machine's {here} programs; run them from a machine of that kind"
    )
