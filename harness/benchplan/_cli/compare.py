"""`benchplan compare`: holds one saved result against another or, with --against, two commits."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._base.markup import printable_lines, warn
from benchplan._cli import _compare_commits
from benchplan._cli._reading_options import add_reading_options, reading_of
from benchplan._formats.format import FORMATS, Source
from benchplan._formats.reading import detect, read
from benchplan._formats.samples import to_number
from benchplan._gate.budget import DEFAULT_TOLERANCE
from benchplan._judge.series import GUESSED, anything_compared, compare_series, listed
from benchplan._judge.wording import describe
from benchplan._model.case import Reading
from benchplan._model.codec import encode
from benchplan._model.matching import matches, selected
from benchplan._model.references import Baseline
from benchplan._model.series import FAILED, Check
from benchplan._model.verdict import Change, Comparison
from benchplan._report.wording import quantity

EXAMPLE = (
    "benchplan compare ci/plan.yml --against origin/main --build 'pip wheel --no-deps -w dist .'"
)
_LISTS: dict[str, Change] = {
    "regressions": "slower",
    "improvements": "faster",
    "changed": "changed",
    "invalid": "invalid",
    "added": "added",
    "missing": "missing",
}
_FAILING = ("regressions", "changed", "invalid", "missing")
_OF_COMMITS = (
    "exact",
    "build",
    "packages",
    "from_checkout",
    "same_environment",
    "platforms",
    "out",
)
_OF_RESULTS = ("tolerance", "direction", "format", "json")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s PLAN --against REF [CASES ...] [options]\n"
        "       %(prog)s BASELINE CURRENT [options]"
    )
    parser.add_argument(
        "first", type=Path, metavar="PLAN|BASELINE", help="the plan, or anything that `read` takes"
    )
    parser.add_argument(
        "rest",
        nargs="*",
        metavar="CASES|CURRENT",
        help="suites, workloads or cases (default: all), or the result to judge",
    )
    _compare_commits.add_arguments(parser)
    parser.add_argument(
        "--tolerance",
        type=_tolerance,
        default=DEFAULT_TOLERANCE,
        metavar="T",
        help="a regression is slower than baseline * (1 + T) (default: %(default)s)",
    )
    parser.add_argument(
        "--direction",
        type=_direction,
        action="append",
        default=[],
        metavar="[PATTERN=]WAY",
        help="`higher` or `lower`, whichever is better, as the plan's `direction`; may be repeated",
    )
    add_reading_options(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")
    parser.set_defaults(default_of=parser.get_default)


def run(args: argparse.Namespace) -> int:
    other_forms = _OF_RESULTS if args.against else _OF_COMMITS
    if given := [name for name in other_forms if getattr(args, name) != args.default_of(name)]:
        remedy = "set that in the plan" if args.against else "add --against REF"
        raise InputError(f"--{given[0].replace('_', '-')} has no effect here; {remedy}")
    if args.against:
        return _compare_commits.run(args, args.first, args.rest)
    if len(args.rest) != 1:
        raise InputError("give a plan and --against REF, or else two saved results")
    return _compare_results(args, args.first, Path(args.rest[0]))


def _compare_results(args: argparse.Namespace, baseline: Path, current: Path) -> int:
    reading = replace(reading_of(args), direction=dict(args.direction))
    (old, _), (new, checks) = _load(baseline, reading), _load(current, reading)
    failed = [check for check in checks if check.status == FAILED]
    sides = selected(old.series), selected(new.series)
    for pattern in reading.direction:
        if not any(matches(series, pattern) for series in new.series):
            raise InputError(f"--direction: {pattern!r} matches no series of {current}")
    stored = new.direction or old.direction
    # The first pattern that matches decides, so those of the flag come first.
    direction = reading.direction | {k: v for k, v in stored.items() if k not in reading.direction}
    rows = compare_series(*sides, args.tolerance, direction)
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
        warn(f"hardware differs: {old.hardware}; now {new.hardware}")
    for row in rows:
        if row.note == GUESSED:
            warn(f"warning: {row.title}: {GUESSED}")
    if not anything_compared(rows):
        warn("nothing could be compared: no series is usable on both sides")
        return 1
    return int(bool(failed) or any(lists[key] for key in _FAILING))


def _tolerance(text: str) -> float:
    value = to_number(text)
    if value is None or value < 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a fraction from 0 up; write 5% as 0.05")
    return value


def _direction(text: str) -> tuple[str, str]:
    pattern, _, way = text.rpartition("=")
    if way not in ("higher", "lower"):
        raise argparse.ArgumentTypeError(f"{text!r} is not `higher`, `lower` or 'PATTERN=higher'")
    return pattern or "*", way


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
    values = [quantity(value, row.unit, 4) for value in (row.reference, row.current)]
    return f"{describe(row)}: {' -> '.join(values)}" if all(values) else describe(row)
