"""The folder of a case's results, what its report holds beside the verdict, and its last lines."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from benchplan._base.locks import exclusive
from benchplan._base.markup import printable_lines, say
from benchplan._base.scratch import remove
from benchplan._model.case_id import shown_path
from benchplan._model.changes import changes_in, headline
from benchplan._model.experiment import Experiment
from benchplan._model.observation import SideName
from benchplan._model.report import CONTROL_FOLDER, REPORT_FILE, Report, outcome_of
from benchplan._model.verdict import SEVERITIES, Finding, Verdict
from benchplan._runner.job import SIDE_FOLDERS
from benchplan._sampling import host
from benchplan._sampling.log import Redactor

_SHOWN_FINDINGS = 5
_FOREIGN_TEXT = (
    *("command", "reproduce", "env"),
    *("findings", "series", "checks", "outputs", "comparisons", "lost"),
)

_NAMED_PACKAGES = 12

# Holds each side's results while a shard runs.
WORK = ".launch"


def new_report(experiment: Experiment, shard: int, label: str) -> Report:
    machine = host.describe_host()
    return replace(
        Report.for_case(experiment.case, label, shard, experiment),
        run_id=os.urandom(16).hex(),
        started=time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime()),
        host=machine,
        hardware=host.hardware(machine, {}),
    )


def with_verdict(report: Report, verdict: Verdict) -> Report:
    return replace(report, **{name: getattr(verdict, name) for name in Verdict.__struct_fields__})


def redacted(report: Report, redactor: Redactor) -> Report:
    """Cleans every field that can hold a workload's or a host's text."""
    fields = {name: redactor.value(getattr(report, name), name) for name in _FOREIGN_TEXT}
    return replace(report, **fields)


def closing_lines(report: Report, results: Path | None) -> str:
    outcome = outcome_of(report).word
    status = (
        outcome.upper() if report.status == "SKIP" or outcome == "inconclusive" else report.status
    )
    lines = [f"{status}: {report.title}{_remark(report)}"]
    changes = changes_in(report)
    if change := headline(changes):
        lines.append(f"  change:    {change}")
    gains = [change for change in changes if change.row.verdict == "faster"]
    if len(changes) > 1:
        lines += [f"  better:    {gain.row.title} {gain.words}" for gain in gains[:_SHOWN_FINDINGS]]
    findings = sorted(
        report.findings, key=lambda f: (SEVERITIES.index(f.severity), not f.is_warning)
    )
    for finding in findings[:_SHOWN_FINDINGS]:
        lines.append(f"  {_label(finding) + ':':<10} {finding.message}")
        if finding.expected or finding.got:
            lines += [f"  expected:  {finding.expected}", f"  got:       {finding.got}"]
    if len(findings) > _SHOWN_FINDINGS:
        lines.append(f"  and {len(findings) - _SHOWN_FINDINGS} more in report.json")
    if report.explanation:
        lines += [f"  profile:   {lead}" for lead in report.explanation.leads]
    if report.status != "PASS" and report.reproduce:
        lines.append(f"  reproduce: {report.reproduce}")
    if results:
        lines.append(f"  results:   {shown_path(str(results))}")
    return printable_lines(lines)


def _label(finding: Finding) -> str:
    if finding.kind == "inconclusive":
        return "reason"
    return "warning" if finding.is_warning else finding.severity


def _remark(report: Report) -> str:
    remark = " (flaky: passed only on a retry)" if report.flaky else ""
    if report.status == "SKIP":
        return f"{remark} (this does not fail the build)"
    if report.status != "PASS" and report.soft_fail:
        return " (soft_fail: this does not fail the build)"
    return remark


def changed_packages(packages: Mapping[SideName, dict[str, str]]) -> dict[str, list[str]]:
    """Returns `Report.changed_packages`."""
    new = packages["treatment"]
    old = packages.get("control", new)
    versions = {name: [old.get(name, ""), new.get(name, "")] for name in sorted({*old, *new})}
    return {name: both for name, both in versions.items() if both[0] != both[1]}


def package_notes(changed: dict[str, list[str]]) -> list[Finding]:
    notes = []
    if changed:
        # An upgrade says more than the packages that came and went with it.
        names = sorted(changed, key=lambda name: not all(changed[name]))
        shown = [_change(name, *changed[name]) for name in names[:_NAMED_PACKAGES]]
        if len(names) > len(shown):
            shown.append(f"and {len(names) - len(shown)} more in report.json")
        notes.append(Finding("note", "packages", f"these packages differ: {', '.join(shown)}"))
    return notes


def _change(name: str, old: str, new: str) -> str:
    if old and new:
        return f"{name} {old} to {new}"
    return f"{name} {new} added" if new else f"{name} {old} removed"


@contextlib.contextmanager
def emptied(folder: Path) -> Iterator[None]:
    """Keeps other runs out for the block."""
    folder.mkdir(parents=True, exist_ok=True)
    with exclusive(folder, wait=False) as free:
        if not free:
            say(f"waiting for another run to leave {folder}")
    with exclusive(folder):
        # Verdicts first, in case this is killed halfway.
        for path in [*folder.glob(f"**/{REPORT_FILE}"), *folder.iterdir()]:
            remove(path)
        yield


def final_places(out: Path) -> dict[Path, Path]:
    """Returns where each side's results lie while it runs, and where afterwards."""
    return {
        out / WORK / SIDE_FOLDERS["control"]: out / CONTROL_FOLDER,
        out / WORK / SIDE_FOLDERS["treatment"]: out,
    }


def keep_results(out: Path) -> None:
    for side, place in final_places(out).items():
        if place != out and side.is_dir():
            side.rename(place)
        elif side.is_dir():
            for path in list(side.iterdir()):
                taken = path.name == REPORT_FILE or (out / path.name).exists()
                path.rename(out / (f"workload-{path.name}" if taken else path.name))
    remove(out / WORK)
