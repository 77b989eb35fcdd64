"""Runs some of a plan's tests from a tool, and gathers exactly their results."""

from __future__ import annotations

from typing import IO, NamedTuple

from benchplan._base.errors import InputError
from benchplan._base.scratch import scratch_folder
from benchplan._bazel.commands import bazel
from benchplan._bazel.wiring import Wiring
from benchplan._model.codec import decode
from benchplan._results.build_events import read_build_events
from benchplan._results.expected import Expected
from benchplan._results.gather import Result, gather

BUILD_FAILED, TESTS_FAILED = 1, 3


class Tested(NamedTuple):
    """`code` is Bazel's. `not_built` holds the labels of the tests that it could not build."""

    code: int
    results: list[Result]
    not_built: set[str]


def run_tests(
    wiring: Wiring, labels: list[str], flags: list[str], log: IO[str] | None = None
) -> Tested:
    with scratch_folder() as scratch:
        events, patterns = scratch / "events.json", scratch / "targets.txt"
        patterns.write_text("\n".join(labels) + "\n", encoding="utf-8")
        command = ["test", "--keep_going", "--skip_incompatible_explicit_targets", *flags]
        command += [f"--build_event_json_file={events}", f"--target_pattern_file={patterns}"]
        code = bazel(command, check=False, log=log).returncode
        if not events.exists():
            see = log.name if log else "above"
            raise InputError(f"`bazel test` exited with {code} before it began; see {see}")
        expected = decode(wiring.expected(with_goldens=True), list[Expected])
        # Bazel makes no testlogs folder until a test has run.
        results = gather([wiring.testlogs] if wiring.testlogs.exists() else [], [events], expected)
        targets = read_build_events(events).targets if code == BUILD_FAILED else {}
    not_built = {
        label
        for label, target in targets.items()
        if not target.skipped and not any(target.attempts.values())
    }
    return Tested(code, results, not_built)
