"""The flags that say how files are read, which `read` and `compare` share."""

from __future__ import annotations

import argparse

from benchplan._base.errors import InputError
from benchplan._formats.format import (
    FORMATS,
    checked_columns,
    checked_pattern,
    file_formats,
    is_user_file,
)
from benchplan._model.case import Reading

_FLAGS = {"pattern": "--pattern", "columns": "--values"}


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format",
        type=_format,
        default="",
        metavar="FORMAT",
        help=f"one of {', '.join(file_formats())}, or a .py file of your own (default: detect it)",
    )
    parser.add_argument(
        "--pattern",
        default="",
        metavar="REGEX",
        help="for the format regex: has the group `value`, and perhaps `name` and `unit`",
    )
    for flag, metavar, summary in (
        ("--values", "COLUMN=UNIT", "the columns of measurements"),
        ("--params", "COLUMN", "the columns that say what a row measures"),
        ("--ignore", "COLUMN", "columns that may differ between samples of one thing"),
    ):
        parser.add_argument(
            flag,
            type=lambda text: [item.strip() for item in text.split(",") if item.strip()],
            action="extend",
            default=[],
            metavar=f"{metavar},...",
            help=f"for the format csv: {summary}",
        )
    parser.add_argument(
        "--marker",
        default="",
        metavar="TEXT",
        help="what precedes an observer record (default: PyTorchObserver or Caffe2Observer)",
    )
    parser.add_argument(
        "--profiler-row",
        default="",
        metavar="NAME",
        help="the profiler row to take (default: the operator that the file is named after)",
    )
    parser.add_argument(
        "--profiler-time",
        choices=("auto", "device", "cpu"),
        default="auto",
        help="which time to take (default: the device's, where the table has it)",
    )


def reading_of(args: argparse.Namespace) -> Reading:
    units = dict(map(_heading_and_unit, args.values))
    has_columns = args.values or args.params or args.ignore
    try:
        pattern = checked_pattern(args.pattern) if args.pattern else ""
    except ValueError as error:
        raise InputError(f"--pattern: {error}") from None
    try:
        columns = checked_columns(args.params, units, args.ignore) if has_columns else None
    except ValueError as error:
        raise InputError(f"--values: {error}") from None
    given = [option for option, value in (("pattern", pattern), ("columns", columns)) if value]
    return Reading(
        format=_format_for(args.format, given),
        marker=args.marker,
        profiler_row=args.profiler_row,
        profiler_time=args.profiler_time,
        pattern=pattern,
        columns=columns,
    )


def _heading_and_unit(text: str) -> tuple[str, str]:
    heading, equals, unit = text.rpartition("=")
    return (heading.strip(), unit.strip()) if equals else (text, "")


def _format_for(chosen: str, given: list[str]) -> str:
    """Such an option is of one format only, and so chooses it."""
    if not chosen and given:
        chosen = next(name for name, format in FORMATS.all().items() if given[0] in format.options)
    needed = FORMATS.get(chosen).options if chosen else ()
    for option, flag in _FLAGS.items():
        if option in needed and option not in given:
            raise InputError(f"the format {chosen} needs {flag}; add it")
        if option in given and option not in needed:
            raise InputError(f"the format {chosen} takes no {flag}; drop one of the two")
    return chosen


def _format(text: str) -> str:
    if text and not (is_user_file(text) or text in file_formats()):
        known = ", ".join(file_formats())
        raise argparse.ArgumentTypeError(f"invalid choice {text!r}; use {known}, or a .py file")
    return text
