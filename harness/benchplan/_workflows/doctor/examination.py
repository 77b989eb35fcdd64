"""Runs every check."""

from __future__ import annotations

from benchplan._sampling.host import describe_host
from benchplan._workflows.doctor.devices import examine_devices, examine_platform
from benchplan._workflows.doctor.diagnosis import Diagnosis
from benchplan._workflows.doctor.machine import examine_machine
from benchplan._workflows.doctor.needs import Needs


def examine(platforms: list[Needs]) -> dict[str, list[Diagnosis]]:
    """Returns the findings under their headings."""
    sections = {f"Machine {describe_host()['worker']}": examine_machine()}
    if not platforms:
        sections["Devices"] = examine_devices()
    for needs in platforms:
        sections[f"Platform {needs.platform.name}"] = examine_platform(needs)
    return sections
