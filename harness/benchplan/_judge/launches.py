"""Judges how launches ended, and whether they left anything to judge."""

from __future__ import annotations

import re
import signal

from msgspec.structs import replace

from benchplan._model.case import Case
from benchplan._model.observation import Ending, Observation
from benchplan._model.verdict import Finding

CONTROL_FAILED = "the control failed: "
_OUT_OF_MEMORY = re.compile(
    r"out.?of.?memory|MemoryError|bad_alloc|RESOURCE_EXHAUSTED|(cannot|can't|unable to) allocate",
    re.IGNORECASE,
)
_SHARED_MEMORY = (
    "it may have run out of memory, since both sides are alive at once: "
    "if it does not fit twice, set `turns: no`"
)


def launch_fault(case: Case, observation: Observation) -> Finding | None:
    """Returns why a launch gave nothing to judge, or None if it did give something."""
    finding = _fault(case, observation)
    if finding is None:
        return None
    if observation.launch.turns and _ran_out_of_memory(observation.ending):
        finding = replace(finding, message=f"{finding.message}; {_SHARED_MEMORY}")
    return blame(finding, observation)


def blame(finding: Finding, observation: Observation) -> Finding:
    """What the control does wrong is no failure of the build under test, and no pass either."""
    if observation.side == "treatment":
        return finding
    severity = "error" if finding.severity == "failure" else finding.severity
    return replace(finding, severity=severity, message=CONTROL_FAILED + finding.message)


def table_may_explain(case: Case, observation: Observation, fault: Finding) -> bool:
    """A table of models that was written before a crash says why, and whether that was known."""
    has_rows = bool(observation.measured.checks or observation.measured.series)
    crashed = fault.kind == "crash" and observation.ending.how == "exited"
    return crashed and has_rows and case.accuracy is not None and case.control is None


def _fault(case: Case, observation: Observation) -> Finding | None:
    ending = observation.ending
    if ending.how == "unstarted":
        return Finding("error", "setup", ending.said)
    if ending.how == "abandoned":
        return Finding("error", "crash", "the run was stopped from outside")
    if ending.how == "timeout":
        limit = f"{case.timeout_minutes * 60:g} s"
        message = f"timed out after {limit}"
        return Finding("error", "timeout", message, f"an end within {limit}", "no end")
    if observation.measured.exception is not None:
        return _exception(observation.measured.exception, case.criteria.expected)
    if ending.code:  # It says more than the file that it cut off.
        return _crash(ending, case.criteria.expected)
    if observation.problem and not (observation.empty and case.criteria.results_optional):
        return Finding("error", "result", observation.problem)
    return None


def _ran_out_of_memory(ending: Ending) -> bool:
    """The kernel kills such a process, which a shell reports as 128 + the signal."""
    killed = ending.code in (-signal.SIGKILL, 128 + signal.SIGKILL)
    return killed or bool(_OUT_OF_MEMORY.search(f"{ending.exception}\n{ending.said}"))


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
