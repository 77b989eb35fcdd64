"""report.json: the stored outcome of one case, or of one shard of it."""

from __future__ import annotations

from typing import Any, NamedTuple

from benchplan._model.case import Case, Procedure
from benchplan._model.case_id import CaseId
from benchplan._model.codec import Finite, Json, StoredFormat, decode
from benchplan._model.explanation import Explanation
from benchplan._model.rules import Quarantine
from benchplan._model.verdict import Verdict

# A Struct copies an empty default for each instance; ruff sees that of direct subclasses only.
# ruff: noqa: RUF012


# What lies in the folder of one result, beside the workload's own files.
REPORT_FILE = "report.json"
LOG_FILE = "workload.log"
OUTPUT_FILE = "result.npy"
CONTROL_FOLDER = "control"
COLLECTED_FOLDER = "result_files"
# Stands in a report for the value of a variable that was passed from the host.
REDACTED = "[redacted]"
# Each shard gets a row, present or not, so a wild count must not be believed.
MAX_SHARDS = 1000


class Report(Verdict):
    """A verdict, with its case and circumstances. docs/formats.md has the meaning of each field.

    Attributes:
        label: The full Bazel label, such as `//ci:infer/conv/cpu`; the case's own outside Bazel.
        run_id: Unique to one execution, so a cached result repeats it.
        inputs: Digest of all that the case ran on; it tells this build's result from an older one.
        hardware: One line that is equal on machines whose timings can be compared.
        changed_packages: The control's version and the treatment's, each empty if it has none.
        control_digest: Of all that the control ran, if one was timed.
        stamp: Commit, user and build URL. Bazel tests leave it empty, to be cacheable.
        base: The kind of its reference, and digests of that; empty unless it `is_worse`.
    """

    case: CaseId
    shard: int = 0
    shards: int = 1
    label: str = ""
    run_id: str = ""
    inputs: str = ""
    started: str = ""
    elapsed: Finite = 0.0
    attempts: int = 1
    flaky: bool = False
    compare: bool = True
    format: str = ""
    direction: dict[str, str] = {}
    command: list[str] = []
    env: dict[str, str] = {}
    reproduce: str = ""
    log_tail: str = ""
    host: dict[str, str] = {}
    device: dict[str, str] = {}
    hardware: str = ""
    packages: dict[str, str] = {}
    changed_packages: dict[str, list[str]] = {}
    explanation: Explanation | None = None
    stamp: dict[str, str] = {}
    quarantine: Quarantine | None = None
    base: dict[str, str] = {}
    control_digest: str = ""

    @classmethod
    def for_case(
        cls, case: Case, label: str, shard: int = 0, procedure: Procedure | None = None
    ) -> Report:
        """Returns a report that names the case, and is an ERROR until something is judged."""
        procedure = procedure or case
        return cls(
            case.id,
            status="ERROR",
            shard=shard,
            shards=case.shards,
            label=label,
            soft_fail=procedure.criteria.soft_fail,
            compare=procedure.criteria.timing or procedure.criteria.outputs,
            format=procedure.reading.format,
            direction=procedure.reading.direction,
            quarantine=procedure.criteria.quarantine,
        )

    @property
    def is_worse(self) -> bool:
        """Whether any series got worse than its reference, was lost, or is faster without proof."""
        rows = self.comparisons
        return bool(self.lost) or any(row.verdict == "slower" or row.unproved for row in rows)

    @property
    def folder(self) -> str:
        """Where this result belongs under a results or golden root."""
        return self.case.shard_folder(self.shard, self.shards)

    @property
    def variation(self) -> str:
        """What tells the results of one workload on one platform apart, or nothing."""
        shard = f"shard {self.shard + 1} of {self.shards}" if self.shards > 1 else ""
        return f"{self.case.variation} {shard}".strip()

    @property
    def title(self) -> str:
        return f"{self.case.name} {self.variation}".rstrip()

    def to_json(self) -> Json:
        data = _STORED.encode(self)
        # For people, and for tools that read PlaidML's reports.
        summary = {
            "format_version": data["format_version"],
            "status": self.status,
            "reason": self.reason,
            "errors": self.messages("error"),
            "failures": self.messages("failure"),
            "build_url": self.stamp.get("build_url"),
        }
        case = data.pop("case")
        case["params"] = dict(case.pop("axes"))
        return {**summary, **case, **data}

    @classmethod
    def from_json(cls, data: Any) -> Report:
        """Raises ValueError, with the cause, for anything but a report that this release reads."""
        document = _STORED.upgraded(data)
        # The case's keys stand among the others.
        axes = sorted(decode(document.get("params", {}), dict[str, str]).items())
        report = decode({**document, "case": {**document, "axes": axes}}, cls)
        if not 0 <= report.shard < report.shards <= MAX_SHARDS:
            raise ValueError(f"there is no shard {report.shard} of {report.shards}")
        return report


_STORED = StoredFormat(Report)


class Outcome(NamedTuple):
    """A status, refined. The symbol lets a reader tell outcomes apart without colour."""

    key: str
    word: str
    symbol: str


# Worst first.
OUTCOMES = {
    outcome.key: outcome
    for outcome in (
        Outcome("fail", "failed", "\N{MULTIPLICATION X}"),
        Outcome("error", "errored", "!"),
        Outcome("inconclusive", "inconclusive", "?"),
        Outcome("soft_fail", "soft-failed", "\N{WHITE UP-POINTING TRIANGLE}"),
        Outcome("flaky", "flaky", "~"),
        Outcome("excused", "excused", "\N{EN DASH}"),
        Outcome("pass", "passed", "\N{CHECK MARK}"),
        Outcome("unreachable", "not run", "\N{WHITE CIRCLE}"),
    )
}


def outcome_of(report: Report) -> Outcome:
    if report.status == "PASS":
        return OUTCOMES["flaky" if report.flaky else "pass"]
    if report.status != "SKIP" and not report.red:
        return OUTCOMES["soft_fail"]
    severities = ("error", "failure") if report.red else ("excused",)
    kinds = {finding.kind for finding in report.findings if finding.severity in severities}
    # No other excuse may hide that the gate did not decide.
    if kinds == {"inconclusive"} or ("inconclusive" in kinds and not report.red):
        return OUTCOMES["inconclusive"]
    return OUTCOMES[report.status.lower() if report.red else "excused"]
