"""What `bazel run //ci:report` and its siblings run: a subcommand, with this plan filled in."""

from __future__ import annotations

import os

from benchplan._base.atomic import write_json
from benchplan._base.scratch import scratch_folder
from benchplan._bazel.wiring import Wiring
from benchplan._cli._commits import REPORT_FOLDER
from benchplan._cli.main import main


def cli(args: list[str]) -> int:
    os.chdir(os.environ.get("BUILD_WORKING_DIRECTORY", "."))
    return main(args)


def report(args: list[str]) -> int:
    wiring = Wiring.load()
    return on_results(wiring, ["report", str(wiring.testlogs), "--out", REPORT_FOLDER], args)


def accept(args: list[str]) -> int:
    wiring = Wiring.load()
    return on_results(wiring, ["accept", wiring.plan, "--results", str(wiring.testlogs)], args)


def waive(args: list[str]) -> int:
    """The results may be those of `compare`, so they are not held against this build's inputs."""
    wiring = Wiring.load()
    os.chdir(wiring.workspace)
    defaults = ["--results", str(wiring.testlogs), "--stamps", REPORT_FOLDER]
    return main(["waive", wiring.plan, *defaults, *args])


def history(args: list[str]) -> int:
    wiring = Wiring.load()
    return on_results(wiring, ["history"], [*args, str(wiring.testlogs)])


def doctor(args: list[str]) -> int:
    wiring = Wiring.load()
    os.chdir(wiring.workspace)
    return main(["doctor", wiring.plan, *args])


def lock(args: list[str]) -> int:
    wiring = Wiring.load()
    os.chdir(wiring.workspace)
    return main(["lock", wiring.plan, *args])


def on_results(wiring: Wiring, command: list[str], args: list[str]) -> int:
    os.chdir(wiring.workspace)
    with scratch_folder() as scratch:
        # A verdict is out of date once its goldens change; a measurement is not.
        expected = wiring.expected(with_goldens=command[0] == "report")
        write_json(scratch / "expected.json", {"cases": expected})
        return main([*command, "--expect", str(scratch / "expected.json"), *args])
