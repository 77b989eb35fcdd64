"""What judges produce."""

from __future__ import annotations

from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct, field

from benchplan._model.codec import Finite
from benchplan._model.observation import Launch
from benchplan._model.outputs import OutputResult
from benchplan._model.rules import WaiverUse
from benchplan._model.series import Check, Series, title_of

Status = Literal["PASS", "FAIL", "ERROR", "SKIP"]
Severity = Literal["error", "failure", "excused", "note"]
# Worst first.
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
Change = Literal[
    "slower", "faster", "same", "changed", "inconclusive", "added", "missing", "invalid"
]
# A bound of None is open.
Interval = Annotated[list[Finite | None], Meta(min_length=2, max_length=2)]

# Failures of these kinds say that the workload computed something wrong.
WRONG_KINDS = ("correctness", "accuracy", "check")
# Notes of these kinds say that a result may not mean what it seems to.
_WARNING_KINDS = ("pattern", "resolution", "device")


class Comparison(Struct):
    """One series against its reference: a stored baseline, or the control.

    Attributes:
        verdict: `changed` is a fall past the tolerance, in a series whose direction is unknown.
        reference: The reference's typical value, converted to `unit`.
        slowdown: Above 1 is worse, whichever direction the metric has. None where one side is 0.
        interval: Bounds on `slowdown`, from the gate.
        pairs: Pairs of launches behind the verdict; 0 against a stored baseline.
        control_per_launch: How many of `control_values` each measured launch gave.
        note: Why the verdict is `invalid`, or anything else worth saying of the row.
        better: `lower` or `higher`; empty where that is only a guess.
        excuse: `waiver` or `quarantine`, if the row cannot fail the case; else empty.
        by_total: `slowdown` is that of the total time, as some calls stall.
        unproved: It is a speed-up that needs proof or a waiver, and has no proof.
    """

    name: str
    verdict: Change
    params: dict[str, str] = {}
    unit: str = ""
    current: Finite | None = None
    reference: Finite | None = None
    slowdown: Finite | None = None
    interval: Interval | None = None
    pairs: int = 0
    control_values: list[Finite] = []
    control_per_launch: list[int] = []
    control_summary: dict[str, Finite | None] = {}
    diff_summary: dict[str, Finite | None] = {}
    note: str = ""
    better: str = ""
    excuse: str = ""
    by_total: bool = False
    unproved: bool = False

    @property
    def title(self) -> str:
        return title_of(self.name, self.params)


class Finding(Struct, frozen=True):
    """One thing that a judge has to say. docs/formats.md lists the kinds.

    Attributes:
        severity: An `error` means that nothing valid was measured, a `failure` that the
            measurement is bad. `excused` is a failure that the plan tolerates. A `note` is shown
            and changes nothing.
    """

    severity: Severity
    kind: str
    message: str
    expected: str = ""
    got: str = ""

    @property
    def is_warning(self) -> bool:
        return self.severity == "note" and self.kind in _WARNING_KINDS


class Verdict(Struct, kw_only=True):
    """What the launches of one attempt come to. docs/formats.md has the meaning of each field.

    Attributes:
        ratio: Reference over current, as in PlaidML: below 1 is slower. With many series, that of
            the worst.
        interval: Bounds on `ratio`, when a control was run.
        false_alarm_rate: The gate's bound for this case; None when no control was run.
        patterns: For each option that gives patterns of series, whether each matched.
        lost: What only the reference gave, waived or not, each as `series`, `check` or `output`,
            a space and its title.
    """

    status: Status
    soft_fail: bool = False
    findings: list[Finding] = []
    ratio: Finite | None = None
    interval: Interval | None = None
    efficiency: Finite | None = None
    compile_duration: Finite | None = None
    # PlaidML's names for these two are not identifiers.
    execution_duration: Finite | None = field(default=None, name="cur.execution_duration")
    reference_duration: Finite | None = field(default=None, name="ref.execution_duration")
    false_alarm_rate: Finite | None = None
    series: list[Series] = []
    checks: list[Check] = []
    outputs: list[OutputResult] = []
    comparisons: list[Comparison] = []
    launches: list[Launch] = []
    patterns: dict[str, dict[str, bool]] = {}
    waivers: list[WaiverUse] = []
    lost: list[str] = []

    @property
    def red(self) -> bool:
        """Whether this result fails the build."""
        return self.status in ("FAIL", "ERROR") and not self.soft_fail

    @property
    def is_untimed(self) -> bool:
        """Whether there was no other build to time. Its figures may be those of one cold launch."""
        return any(finding.kind in ("identical", "new_case") for finding in self.findings)

    @property
    def reasons(self) -> list[str]:
        severities = ("error", "failure", "excused")
        return [message for severity in severities for message in self.messages(severity)]

    @property
    def reason(self) -> str:
        return "; ".join(self.reasons)

    def messages(self, severity: str) -> list[str]:
        return [finding.message for finding in self.findings if finding.severity == severity]


def status_of(findings: list[Finding], skip: bool = False) -> Status:
    severities = {finding.severity for finding in findings}
    if severities & {"error", "failure"} and not skip:
        return "ERROR" if "error" in severities else "FAIL"
    return "SKIP" if severities - {"note"} else "PASS"
