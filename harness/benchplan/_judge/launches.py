"""Judges how launches ended, and what their cards said of themselves."""

from __future__ import annotations

import re
import signal
from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from benchplan._model.experiment import Experiment
from benchplan._model.observation import Ending, Launch, Observation
from benchplan._model.verdict import Finding

CONTROL_FAILED = "the control failed: "
_OUT_OF_MEMORY = (
    r"(?i)out.?of.?memory|MemoryError|bad_alloc|RESOURCE_EXHAUSTED"
    r"|(cannot|can't|unable to) allocate"
)
_SHARED_MEMORY = (
    "it may have run out of memory, since both sides are alive at once: "
    "if it does not fit twice, set `turns: no`"
)
_SHARED_OTHERWISE = "if two live sides cannot share a file, a port or a lock, set `turns: no`"

FAULT = "device_fault"


def launch_fault(experiment: Experiment, observation: Observation) -> Finding | None:
    """Returns why a launch gave nothing to judge, or None if it did give something."""
    finding = _fault(experiment, observation)
    if finding is None:
        return None
    if observation.launch.turns and finding.kind in ("crash", "timeout"):
        remedy = _SHARED_MEMORY if _ran_out_of_memory(observation.ending) else _SHARED_OTHERWISE
        finding = replace(finding, message=f"{finding.message}; {remedy}")
    return blame(finding, observation)


def blame(finding: Finding, observation: Observation) -> Finding:
    """What the control does wrong is no failure of the build under test, and no pass either."""
    if observation.side == "treatment":
        return finding
    severity = "error" if finding.severity == "failure" else finding.severity
    return replace(finding, severity=severity, message=CONTROL_FAILED + finding.message)


def table_may_explain(experiment: Experiment, observation: Observation, fault: Finding) -> bool:
    """A table of models that was written before a crash says why, and whether that was known."""
    has_rows = bool(observation.measured.checks or observation.measured.series)
    crashed = fault.kind == "crash" and observation.ending.how == "exited"
    return crashed and has_rows and experiment.accuracy is not None and experiment.control is None


def _fault(experiment: Experiment, observation: Observation) -> Finding | None:
    ending = observation.ending
    if ending.how == "unstarted":
        return Finding("error", "setup", ending.said)
    if ending.how == "abandoned":
        return Finding("error", "crash", "the run was stopped from outside")
    if ending.how == "timeout":
        limit = f"{experiment.timeout_minutes * 60:g} s"
        message = f"timed out after {limit}"
        return Finding("error", "timeout", message, f"an end within {limit}", "no end")
    if observation.measured.exception is not None:
        return _exception(observation.measured.exception, experiment.criteria.expected)
    if ending.code:  # It says more than the file that it cut off.
        return _crash(ending, experiment.criteria.expected)
    if not observation.launch.turns and (fault := _unnoticed_fault(observation.launch)):
        return Finding("error", "crash", fault)
    if observation.problem and not (observation.empty and experiment.criteria.results_optional):
        return Finding("error", "result", observation.problem)
    return None


def _ran_out_of_memory(ending: Ending) -> bool:
    """The kernel kills such a process, which a shell reports as 128 + the signal."""
    killed = ending.code in (-signal.SIGKILL, 128 + signal.SIGKILL)
    return killed or bool(re.search(_OUT_OF_MEMORY, f"{ending.exception}\n{ending.said}"))


def _exception(text: str, expected: str) -> Finding:
    if expected and expected in text:
        return Finding("excused", "exception", f"expected exception: {expected}")
    lines = text.strip().splitlines() or ["an exception with no message"]
    return Finding("failure", "exception", lines[0][:1000])


def _crash(ending: Ending, expected: str) -> Finding:
    code, said = ending.code, ending.said.strip()
    # An uncaught exception ends in an exit code or, in C++, in SIGABRT.
    raised = code > 0 or code == -signal.SIGABRT
    exception = ending.exception if raised else ""
    if raised and expected and (expected in said or expected in exception):
        return _exception(expected, expected)
    how = f"exit code {code}" if code > 0 else f"signal {-code} ({signal.strsignal(-code)})"
    message = f"the workload crashed with {how}"
    if said:
        message += f": {(exception or said.splitlines()[-1])[:200]}"
    return Finding("error", "crash", message, "exit code 0", how)


def device_faults(observations: Iterable[Observation]) -> list[Finding]:
    """After one of these, neither a crash nor a time says anything of the build."""
    faults = {
        card.device: card.fault for o in observations for card in o.launch.health if card.fault
    }
    return [
        Finding("error", FAULT, f"{fault}; the fault is {uuid}'s and not the build's, so run again")
        for uuid, fault in faults.items()
    ]


def _unnoticed_fault(launch: Launch) -> str:
    """For a launch that ran to its end: says how a kernel faulted meanwhile, if one did."""
    fault = next(filter(None, (card.kernel_fault for card in launch.health)), "")
    return fault and (
        f"a kernel faulted ({fault}) and the workload went on, so its times mean nothing; "
        "find the kernel with `compute-sanitizer`"
    )


def judge_health(observations: list[Observation]) -> list[Finding]:
    launches = [item.launch for item in observations if item.launch.health and item.completed]
    return [*_unused(launches), *_faults_in_turns(observations), *_doubts(launches)]


def disturbed(observations: list[Observation]) -> str:
    """Returns why the times settle nothing, if most launches were disturbed; else nothing."""
    reasons = [item.launch.disturbance for item in observations if item.launch.is_measured]
    if 2 * sum(map(bool, reasons)) <= len(reasons):
        return ""
    return f"in most launches {max(reasons)}; cool the card or free it, and run again"


def _unused(launches: list[Launch]) -> list[Finding]:
    # In turns each side is credited with what the other did.
    launches = [launch for launch in launches if not launch.turns] or launches
    idle = [
        side
        for side in dict.fromkeys(launch.side for launch in launches)
        if _is_idle([launch for launch in launches if launch.side == side])
    ]
    if not idle:
        return []
    who = "the control" if idle == ["control"] else "the workload"
    message = (
        f"{who} never used its card, so it ran on the CPU; check that its framework is built for "
        "this GPU (`benchplan doctor`), or move it to a platform with `accelerator: none`"
    )
    return [Finding("error", "device", message)]


def _is_idle(launches: list[Launch]) -> bool:
    """Memory that was taken in only some of them was an unlisted tenant's."""
    if any(card.own_processes for launch in launches for card in launch.health):
        return False
    return any(all(card.used is False for card in launch.health) for launch in launches)


def _faults_in_turns(observations: list[Observation]) -> list[Finding]:
    """The card does not say whose kernel it was. A side that crashed has owned up."""
    shared = [item for item in observations if item.launch.turns]
    if not all(item.completed for item in shared):
        return []
    faults = filter(None, (_unnoticed_fault(item.launch) for item in shared))
    return [
        Finding("error", "crash", f"{fault}; `turns: no` shows on which side")
        for fault in dict.fromkeys(faults)
    ]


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
