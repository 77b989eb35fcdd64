"""Reads one report.json, ours or PlaidML's, and refuses any that would trip a later stage."""

from __future__ import annotations

import json
import math
import zipfile
import zlib

from msgspec import Struct, field
from msgspec.structs import replace

from benchplan._base.text import MAX_JSON_BYTES
from benchplan._model.codec import VERSION_KEY, decode
from benchplan._model.report import REPORT_FILE, Report
from benchplan._model.verdict import Finding, Status
from benchplan._results.result import Outputs, identity_of

_NUMBERS = ("ratio", "efficiency", "compile_duration", "execution_duration", "reference_duration")


class _PlaidmlReport(Struct):
    """It has no version, and names no case. It has NaN or Infinity where it has no number."""

    status: Status
    compare: object = True
    errors: list[object] | None = None
    failures: list[object] | None = None
    reason: object = None
    build_url: str | None = None
    ratio: float | None = None
    efficiency: float | None = None
    compile_duration: float | None = None
    execution_duration: float | None = field(default=None, name="cur.execution_duration")
    reference_duration: float | None = field(default=None, name="ref.execution_duration")


def read_report(outputs: Outputs, identity: Report) -> Report:
    """Raises FileNotFoundError without a report, and ValueError, with the cause, for a bad one.

    Args:
        identity: The case that the file's path suggests, for a report that names none.
    """
    try:
        with outputs.open(REPORT_FILE) as stream:
            content = stream.read(MAX_JSON_BYTES + 1)
        if len(content) > MAX_JSON_BYTES:
            raise ValueError(f"larger than the limit of {MAX_JSON_BYTES:,} bytes")
        data = json.loads(content)
    except FileNotFoundError:
        raise
    except (OSError, EOFError, RecursionError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(str(error)) from None
    if isinstance(data, dict) and VERSION_KEY not in data and "status" in data:
        return _from_plaidml(decode(data, _PlaidmlReport), identity)
    return Report.from_json(data)


def _from_plaidml(theirs: _PlaidmlReport, identity: Report) -> Report:
    findings = [Finding("error", "result", str(text)) for text in theirs.errors or ()]
    findings += [Finding("failure", "result", str(text)) for text in theirs.failures or ()]
    if theirs.reason and not findings:
        findings = [Finding("excused", "result", str(theirs.reason))]
    numbers = {name: getattr(theirs, name) for name in _NUMBERS}
    return replace(
        identity_of(identity),
        status=theirs.status,
        soft_fail=identity.soft_fail,
        compare=bool(theirs.compare),
        findings=findings,
        stamp={"build_url": theirs.build_url} if theirs.build_url else {},
        **{name: n for name, n in numbers.items() if n is not None and math.isfinite(n)},
    )
