"""Judges what the cards said of themselves."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from benchplan._model.observation import Launch, Observation
from benchplan._model.verdict import Finding

FAULT = "device_fault"


def device_faults(observations: Iterable[Observation]) -> list[Finding]:
    """After one of these, neither a crash nor a time says anything of the build."""
    faults = {
        card.device: card.fault for o in observations for card in o.launch.health if card.fault
    }
    return [
        Finding("error", FAULT, f"{fault}; the fault is {uuid}'s and not the build's, so run again")
        for uuid, fault in faults.items()
    ]


def judge_health(observations: list[Observation]) -> list[Finding]:
    watched = [item for item in observations if item.launch.health and item.completed]
    launches = [item.launch for item in watched]
    return [*_unused(launches), *_half_used(watched), *_doubts(launches)]


def _unused(launches: list[Launch]) -> list[Finding]:
    idle = [
        side
        for side in dict.fromkeys(launch.side for launch in launches)
        if all(card.used is False for one in launches if one.side == side for card in one.health)
    ]
    if not idle:
        return []
    who = "the control" if idle == ["control"] else "the workload"
    message = (
        f"{who} never used its card, so it ran on the CPU; check that its framework is built for "
        "this GPU (`benchplan doctor`), or move it to a platform with `accelerator: none`"
    )
    return [Finding("error", "device", message)]


def _half_used(observations: list[Observation]) -> list[Finding]:
    """Only a warning, since some sandboxes show all their processes to the driver as one."""
    in_turns = [o.launch for o in observations if any(s.in_turns for s in o.measured.series)]
    counts = {sum(card.own_processes or 0 for card in launch.health) for launch in in_turns}
    if counts != {1}:
        return []
    message = (
        "only one process was ever on the card, though two sides took turns, so one may have run "
        "on the CPU; `turns: no` shows which"
    )
    return [Finding("note", "device", message)]


def _doubts(launches: list[Launch]) -> list[Finding]:
    messages = [
        f"{_pairs(count // 2)} left out and measured again, as {reason}"
        for reason, count in Counter(one.discarded for one in launches if one.discarded).items()
    ]
    kept = [launch for launch in launches if launch.is_measured]
    messages += [
        f"in {count} of {len(kept)} launches {reason}, so their times are in doubt"
        for reason, count in Counter(filter(None, map(_doubt, kept))).items()
    ]
    return [Finding("note", "device", message) for message in messages]


def _doubt(launch: Launch) -> str:
    shared = any(card.other_processes for card in launch.health)
    return launch.disturbance or ("another process was on the card" if shared else "")


def _pairs(count: int) -> str:
    return "1 pair of launches was" if count == 1 else f"{count} pairs of launches were"
