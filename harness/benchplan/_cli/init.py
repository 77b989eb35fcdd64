"""`benchplan init`."""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path

from benchplan._init.editing import apply
from benchplan._init.workspace import Package, changes_for

EXAMPLE = "benchplan init --from ../rules_benchplan"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "root",
        nargs="?",
        type=Path,
        default=Path(),
        metavar="DIR",
        help="the workspace's root; a folder in no workspace, or an empty one, becomes a Bzlmod "
        "workspace (default: the current folder)",
    )
    parser.add_argument(
        "--package", default="ci", help="the Bazel package for the plan (default: %(default)s)"
    )
    parser.add_argument(
        "--from",
        dest="location",
        metavar="LOCATION",
        help="where rules_benchplan comes from, unless the workspace names it already: a folder, a "
        "release archive's path or URL, or git+URL[@REV] (default: the folder or git URL that pip "
        "installed this command from)",
    )


def run(args: argparse.Namespace) -> int:
    package = Package.parse(args.package)
    changes = changes_for(args.root, package, args.location)
    lines = [
        f"{'Kept' if not text else 'Added to' if path.exists() else 'Created'} {path}"
        for path, text in changes.additions.items()
    ]
    apply(changes.additions)
    enter = "" if args.root.samefile(".") else f"cd {shlex.quote(str(args.root))} && "
    print(*lines, *changes.notes, f"Next: {enter}bazel test {package.label('all')}", sep="\n")
    return 0
