"""`bazel run //ci:compare -- GIT_REF [TARGETS]`: this checkout against another commit."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchplan._base.digests import value_digest
from benchplan._base.errors import InputError
from benchplan._base.locks import exclusive
from benchplan._base.scratch import remove
from benchplan._bazel import control
from benchplan._bazel.commands import bazel, git
from benchplan._bazel.control_build import build_control
from benchplan._bazel.tools import REPORT_FOLDER, on_results
from benchplan._bazel.wiring import Wiring
from benchplan._environments.cache import cache_root
from benchplan._model.case import Case
from benchplan._model.codec import decode
from benchplan._report.outputs import discard_outputs


def run(args: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="bazel run //ci:compare --",
        description=__doc__,
        epilog="Other flags, written --flag=value, go to Bazel. Example: origin/main //ci:infer",
        allow_abbrev=False,
    )
    parser.add_argument("ref", metavar="GIT_REF", help="the commit to build as the control")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="default: every case")
    options, own_flags = parser.parse_known_intermixed_args(args)
    wiring = Wiring.load()
    os.chdir(wiring.workspace)
    discard_outputs(Path(REPORT_FOLDER))
    flags = [*wiring.flags, *own_flags]
    if wiring.remote:
        _say("remote flags before `--` do not reach the tests; put --config=remote after GIT_REF")
    cases = _chosen_cases(wiring, options.targets)
    # Flags that come after `--` may enable other platforms than those of this command.
    timed = [
        case
        for case in cases.values()
        if control.is_comparable(case) and (own_flags or case.platform.name in wiring.reachable)
    ]
    if not timed:
        raise InputError(
            "none of these cases can be timed here: each has `compare: no`, or a platform that "
            "--define=benchplan_platforms does not name"
        )
    with control_from(options.ref, wiring, timed, flags) as other:
        _say("comparing; cases that cannot be timed run as usual")
        events, patterns = other.work / "events.json", other.work / "targets.txt"
        remove(events)
        patterns.write_text("\n".join(cases) + "\n")
        command = ["test", "--keep_going", "--skip_incompatible_explicit_targets", *flags]
        command += [*other.flags, f"--build_event_json_file={events}"]
        tested = bazel([*command, f"--target_pattern_file={patterns}"], check=False).returncode
        report = ["report", str(wiring.testlogs), "--out", REPORT_FOLDER]
        report += [f"--build-events={events}", f"--control-commit={other.commit}"]
        return on_results(wiring, report, []) or int(bool(tested))


class BuiltControl(NamedTuple):
    """Under `flags`, the cases have the commit as their control. `work` is ours for the while."""

    commit: str
    flags: list[str]
    work: Path


@contextlib.contextmanager
def control_from(
    ref: str, wiring: Wiring, cases: list[Case], flags: list[str]
) -> Iterator[BuiltControl]:
    commit = git("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    # One folder for each workspace, so that the next comparison builds only what differs.
    work = cache_root() / "controls" / value_digest(str(wiring.workspace))[:12]
    work.mkdir(parents=True, exist_ok=True)
    with exclusive(work / "lock"):
        _say(f"building the control from {commit[:12]}")
        built = build_control(wiring, cases, commit, work, flags)
        yield BuiltControl(commit, [f"--repo_env={control.VARIABLE}={built}"], work)


def _chosen_cases(wiring: Wiring, targets: list[str]) -> dict[str, Case]:
    cases = {wiring.label(entry): decode(entry["case"], Case) for entry in wiring.cases}
    if not targets:
        return cases
    query = f"tests(set({' '.join(map(json.dumps, targets))}))"
    named = set(bazel(["query", query], capture=True).stdout.splitlines())
    return {label: case for label, case in cases.items() if label in named}


def _say(step: str) -> None:
    print(f"benchplan: {step}", file=sys.stderr, flush=True)
