"""`benchplan compare`: holds one result against another, series by series."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from benchplan._base.markup import printable_line, printable_lines
from benchplan._cli._reading_options import add_reading_options, reading_of
from benchplan._formats.detect import detect
from benchplan._formats.format import FORMATS, Source
from benchplan._formats.reading import read
from benchplan._formats.samples import to_number
from benchplan._gate.defaults import DEFAULT_TOLERANCE
from benchplan._judge.series import GUESSED, anything_compared, compare_series, listed
from benchplan._judge.wording import describe, quantity
from benchplan._model.baseline import Baseline
from benchplan._model.case import Reading
from benchplan._model.codec import encode
from benchplan._model.matching import selected
from benchplan._model.series import FAILED, Check
from benchplan._model.verdict import Change, Comparison

EXAMPLE = "benchplan compare baseline_forward_op_summary.csv logs/ --tolerance 0.1"
_LISTS: dict[str, Change] = {
    "regressions": "slower",
    "improvements": "faster",
    "changed": "changed",
    "invalid": "invalid",
    "added": "added",
    "missing": "missing",
}
_FAILING = ("regressions", "invalid", "missing")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "baseline", type=Path, metavar="BASELINE", help="any file or folder that `read` takes"
    )
    parser.add_argument("current", type=Path, metavar="CURRENT", help="the result to judge")
    parser.add_argument(
        "--tolerance",
        type=_tolerance,
        default=DEFAULT_TOLERANCE,
        metavar="T",
        help="a regression is slower than baseline * (1 + T) (default: %(default)s)",
    )
    add_reading_options(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")


def run(args: argparse.Namespace) -> int:
    reading = reading_of(args)
    (old, _), (new, checks) = _load(args.baseline, reading), _load(args.current, reading)
    failed = [check for check in checks if check.status == FAILED]
    sides = selected(old.series), selected(new.series)
    rows = compare_series(*sides, args.tolerance, new.direction or old.direction)
    lists = {key: listed(rows, verdict) for key, verdict in _LISTS.items()}
    same = sum(row.verdict == "same" for row in rows)
    if args.json:
        data = {key: [_as_json(row) for row in own] for key, own in lists.items()}
        data["failed_checks"] = encode(failed)
        print(json.dumps({**data, "same": same}, indent=1, allow_nan=False))
    else:
        for key, own in lists.items():
            if own:
                print(printable_lines([f"{key} ({len(own)}):", *(f"  {_as_text(r)}" for r in own)]))
        if failed:
            lines = (f"  {check.title}: {check.detail or FAILED}" for check in failed)
            print(printable_lines([f"failed checks ({len(failed)}):", *lines]))
        print(f"{same} series within {args.tolerance * 100:g}%")
    if old.hardware and new.hardware and old.hardware != new.hardware:
        _warn(f"hardware differs: {old.hardware}; now {new.hardware}")
    for row in rows:
        if row.note == GUESSED:
            _warn(f"warning: {row.title}: {GUESSED}")
    if not anything_compared(rows):
        _warn("nothing could be compared: no series is usable on both sides")
        return 1
    return int(bool(failed) or any(lists[key] for key in _FAILING))


def _warn(line: str) -> None:
    print(printable_line(line), file=sys.stderr)


def _tolerance(text: str) -> float:
    value = to_number(text)
    if value is None or value < 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a fraction from 0 up; write 5% as 0.05")
    return value


def _load(path: Path, reading: Reading) -> tuple[Baseline, list[Check]]:
    """A baseline or a report is read as such, whatever the format of the other side."""
    may_be_stored = not reading.format or path.suffix.lower() == ".json"
    detected = detect(path, reading) if may_be_stored and path.is_file() else ""
    if detected and (format := FORMATS.get(detected)).records_origin:
        return format.read_baseline(path), format.read(Source(path), reading).checks
    measured = read(path, replace(reading, format=reading.format or detected))
    return Baseline(measured.series), measured.checks


def _as_json(row: Comparison) -> dict[str, Any]:
    keys = ("name", "params", "unit", "reference", "current", "slowdown")
    return {**{key: getattr(row, key) for key in keys}, "message": describe(row)}


def _as_text(row: Comparison) -> str:
    values = [quantity(value, row.unit) for value in (row.reference, row.current)]
    return f"{describe(row)}: {' -> '.join(values)}" if all(values) else describe(row)
