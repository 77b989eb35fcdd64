"""The store: small JSON files that are written once, whole, and never changed.

So a killed writer damages nothing, and two stores merge by copying one over the other.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import shlex
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, TypeVar

from msgspec import Meta

from benchplan._base.atomic import write_json
from benchplan._base.errors import InputError
from benchplan._base.text import read_json
from benchplan._model.case_id import CaseId, is_label, shard_in, slug
from benchplan._model.codec import Finite, Json, NewerFormatError, StoredFormat
from benchplan._model.report import Report

T = TypeVar("T")
OnDamage = Callable[[InputError], None]
Positive = Annotated[float, Meta(gt=0, le=sys.float_info.max)]

_COMMIT_CHARACTERS = 12
# Stands for the plan of a run that does not say which it is from.
_SOME_PLAN = "PLAN"


@dataclass(frozen=True)
class Sample:
    """One series of one execution.

    Attributes:
        value: The typical one of `values`.
        watched: A step in it raises an alarm.
        slowdown: Against the control, from the gate; None without a control.
        worse: The word for a change for the worse; empty in a record of an earlier release.
    """

    metric: str
    unit: str
    value: Annotated[float, Meta(ge=0, le=sys.float_info.max)]
    higher_is_better: bool = False
    watched: bool = True
    slowdown: Positive | None = None
    values: list[float] = field(default_factory=list)
    control_values: list[float] = field(default_factory=list)
    worse: str = ""


@dataclass(frozen=True)
class CaseRun:
    """One execution of one case.

    Attributes:
        commit_time: UTC in ISO 8601; empty if unknown.
        added: When it entered the store, in seconds since 1970.
        case: None in a record of an earlier release.
        plan: Its path, or what the labels of its targets start with; empty if unknown.
        control_digest: Of all that the control ran; empty if unknown.
    """

    folder: str
    run_id: str
    hardware: str
    commit: str
    commit_time: str
    control_commit: str
    added: Finite
    samples: list[Sample]
    case: CaseId | None = None
    plan: str = ""
    control_digest: str = ""


@dataclass(frozen=True)
class Alarm:
    """A step, or its recovery, that has been announced. An earlier release gave no `kind`."""

    folder: str
    metric: str
    hardware: str
    last_good: str
    first_bad: str
    kind: str = ""
    slowdown: Positive | None = None
    recovered: bool = False


@dataclass(frozen=True)
class Acceptance(Alarm):
    """A step that a user has accepted. A drift is accepted as it was at the commit `until`."""

    reason: str = ""
    until: str = ""


@dataclass(frozen=True)
class MachineChange:
    """From `commit` on, `hardware` stands for another machine than before."""

    hardware: str
    commit: str
    reason: str


_RUN, _ALARM = StoredFormat(CaseRun), StoredFormat(Alarm)
_ACCEPTANCE, _MACHINE_CHANGE = StoredFormat(Acceptance), StoredFormat(MachineChange)


@contextlib.contextmanager
def locked(store: Path) -> Iterator[None]:
    """Makes writers take turns. The kernel frees the lock of one that is killed."""
    if store.exists() and not store.is_dir():
        raise InputError.at(store, None, "not a folder; give the folder to keep the history in")
    store.mkdir(parents=True, exist_ok=True)
    # Open for writing, as a lock on a network file system must be.
    with (store / ".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def add_run(store: Path, run: CaseRun) -> bool:
    """Returns False, and changes nothing, if the store has this execution already."""
    return _write_once(_path(store / run.folder, "run", run.run_id), _RUN.encode(run))


def add_alarm(store: Path, alarm: Alarm) -> None:
    _write_once(_path(store / alarm.folder, "step", repr(alarm)), _ALARM.encode(alarm))


def add_acceptance(store: Path, acceptance: Acceptance) -> Path:
    path = _path(store / acceptance.folder, "accepted", repr(acceptance))
    _write_once(path, _ACCEPTANCE.encode(acceptance))
    return path


def add_machine_change(store: Path, change: MachineChange) -> Path:
    path = _path(store, "machine", repr((change.hardware, change.commit)))
    _write_once(path, _MACHINE_CHANGE.encode(change))
    return path


def read_runs(store: Path, on_damage: OnDamage | None = None) -> Iterator[CaseRun]:
    """Without `on_damage`, a record that cannot be read raises InputError."""
    return _read_all(store, "run", _RUN, on_damage)


def read_alarms(store: Path, on_damage: OnDamage | None = None) -> Iterator[Alarm]:
    return _read_all(store, "step", _ALARM, on_damage)


def read_acceptances(store: Path, on_damage: OnDamage | None = None) -> Iterator[Acceptance]:
    return _read_all(store, "accepted", _ACCEPTANCE, on_damage)


def read_machine_changes(store: Path, on_damage: OnDamage | None = None) -> Iterator[MachineChange]:
    return _read_all(store, "machine", _MACHINE_CHANGE, on_damage)


def _path(folder: Path, kind: str, identity: str) -> Path:
    digest = hashlib.sha256(identity.encode(errors="backslashreplace")).hexdigest()[:24]
    return folder / f"{kind}-{digest}.json"


def _write_once(path: Path, content: Json) -> bool:
    if path.exists():
        return False
    write_json(path, content)
    return True


def _read_all(
    store: Path, kind: str, format: StoredFormat[T], on_damage: OnDamage | None
) -> Iterator[T]:
    if not store.is_dir():
        message = "no history here; check the path, or start one with `benchplan history`"
        raise InputError.at(store, None, message)
    for path in sorted(store.rglob(f"{kind}-{'?' * 24}.json")):
        try:
            yield _read(path, format)
        except InputError as error:
            if on_damage is None:
                raise
            on_damage(error)


def _read(path: Path, format: StoredFormat[T]) -> T:
    try:
        return format.decode(read_json(path))
    except NewerFormatError as error:
        raise InputError.at(path, 1, str(error)) from None
    except ValueError as error:
        message = f"not a history record ({error}); restore the file, or delete it"
        raise InputError.at(path, 1, message) from None


def plan_of(report: Report) -> str:
    """Returns the plan's path, or under Bazel what its targets' labels start with; else nothing."""
    if is_label(report.label):
        start, found, _ = report.label.rpartition(slug(report.case.name))
        return start if found else ""
    try:
        words = shlex.split(report.reproduce)
    except ValueError:
        return ""
    return words[2] if words[:2] == ["benchplan", "run"] and len(words) > 2 else ""


def bisect_command(run: CaseRun, good: str, bad: str) -> str:
    case = run.case or CaseId.guess([p for p in run.folder.split("/") if shard_in(p) is None])
    if is_label(run.plan):
        words = ["bazel", "run", f"{run.plan}bisect", "--"]
    else:
        words = ["benchplan", "bisect", run.plan or _SOME_PLAN]
    return shlex.join([*words, case.name, *case.flags, "--good", short(good), "--bad", short(bad)])


def short(commit: str) -> str:
    is_hash = not commit.strip("0123456789abcdef")
    return commit[:_COMMIT_CHARACTERS] if is_hash else commit
