"""The steps on discovery, leases and telemetry."""

from __future__ import annotations

import os
import statistics
import time
from itertools import pairwise

import msgspec

from benchplan._devices.pool import find_pool
from benchplan._model.report import Report
from benchplan._workflows.doctor import Needs, as_text, examine, has_problem
from gpu_check.setting import CheckFailed, Figures, Setting

_LOOKS = 200


def discovery(setting: Setting, figures: Figures) -> None:
    platform = setting.case("span").platform
    sections = examine([Needs(platform)])
    figures.update(doctor=as_text(sections).splitlines(), devices=[])
    if has_problem(sections):
        raise CheckFailed(as_text(sections))
    if platform.gpu:
        figures["devices"] = [item._asdict() for item in find_pool(platform, 1, os.environ).devices]


def leases(setting: Setting, figures: Figures) -> None:
    """Starts two cases more than can run. On a card, each must also be caught not using it."""
    platform = setting.case("span").platform
    places = len(find_pool(platform, 1, os.environ).devices) if platform.gpu else 1
    started = {f"span{n}": setting.start("span", f"span{n}") for n in range(places + 2)}
    reports = [setting.finish(process, out) for out, process in started.items()]
    spans: dict[str, list[tuple[float, float]]] = {}
    for report in reports:
        if not report.launches:
            raise CheckFailed(report.reason)
        start, device, end = report.log_tail.split()[-3:]
        spans.setdefault(device, []).append((float(start), float(end)))
    overlaps = sum(a[1] > b[0] for own in spans.values() for a, b in pairwise(sorted(own)))
    figures.update(cases=len(reports), devices_used=len(spans), overlaps=overlaps)
    if platform.gpu:
        figures["caught_not_using_the_card"] = sum("never used" in r.reason for r in reports)
    if overlaps:
        raise CheckFailed(f"{overlaps} cases ran while another held their device")


def telemetry(setting: Setting, figures: Figures, report: Report) -> None:
    """`report` is of a case whose workload used the card."""
    cards = [card for launch in report.launches for card in launch.health]
    figures.update(
        launches=len(report.launches),
        watched=len(cards),
        seen_using_the_card=sum(card.used is True for card in cards),
        discarded=sum(bool(launch.discarded) for launch in report.launches),
        warnings=[finding.message for finding in report.findings if finding.kind == "device"],
        first=msgspec.to_builtins(cards[0]) if cards else None,
    )
    if setting.cpu:
        return
    vendor, devices, host = find_pool(setting.case("span").platform, 1, os.environ)
    probe = vendor.probe(devices[0], host)
    assert probe
    seconds = []
    for _ in range(_LOOKS):
        started = time.perf_counter()
        probe.gauges()
        seconds.append(time.perf_counter() - started)
    figures["seconds_for_one_look"] = statistics.median(seconds)
    if not figures["seen_using_the_card"]:
        raise CheckFailed("no launch was seen to use the card")
