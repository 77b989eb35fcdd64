"""Runs experiments as the plan's own tests, and gathers exactly their results."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from benchplan._base.errors import InputError
from benchplan._base.markup import say
from benchplan._base.scratch import scratch_folder
from benchplan._bazel.client import bazel
from benchplan._bazel.handover import flag_for
from benchplan._bazel.wiring import Wiring
from benchplan._model.codec import decode
from benchplan._model.experiment import Experiment
from benchplan._results.expected import Expected
from benchplan._results.from_events import read_build_events
from benchplan._results.gather import gather
from benchplan._workflows.in_place import Executed

_BUILD_FAILED, _TESTS_FAILED, _NO_TESTS = 1, 3, 4
# Bazel would erase our lines of progress when it redraws its own.
_BY_LINES = ("--curses=no", "--show_progress_rate_limit=5")

_OURS = b"benchplan: "
_TAIL_BYTES = 4096
_LOOK_SECONDS = 1.0
# Between two lines of one test, so that a long comparison does not flood the log of a CI job.
_PAUSE_SECONDS = 5.0
# Looking must not disturb what is being timed, however many tests there are.
_SHARE_OF_A_CORE = 0.01


class BazelTests:
    """An `Executor`. Its experiments run wherever the cases' tests would."""

    def __init__(self, wiring: Wiring, flags: list[str]) -> None:
        self._wiring, self._flags = wiring, flags

    def run(self, experiments: list[Experiment], log: IO[str] | None = None) -> Executed:
        wiring, see = self._wiring, log.name if log else "above"
        labels = [wiring.tool(experiment.case.label) for experiment in experiments]
        with scratch_folder() as scratch:
            events, patterns = scratch / "events.json", scratch / "targets.txt"
            patterns.write_text("\n".join(labels) + "\n", encoding="utf-8")
            command = ["test", "--keep_going", "--skip_incompatible_explicit_targets"]
            command += [*_BY_LINES, *self._flags]
            command += [f"--build_event_json_file={events}", f"--target_pattern_file={patterns}"]
            command.append(flag_for(experiments, scratch))
            with _showing_progress(wiring.bazel_out, labels):
                code = bazel(command, check=False, log=log).returncode
            if code not in (0, _BUILD_FAILED, _TESTS_FAILED, _NO_TESTS) or not events.exists():
                raise InputError(f"`bazel test` exited with {code}; see {see}")
            expected = decode(wiring.expected(with_goldens=True), list[Expected])
            # Bazel makes no testlogs folder until a test has run.
            folders = [wiring.testlogs] if wiring.testlogs.exists() else []
            results = gather(folders, [events], expected)
            targets = read_build_events(events).targets if code == _BUILD_FAILED else {}
        not_built = frozenset(
            label
            for label, target in targets.items()
            if not target.skipped and not any(target.attempts.values())
        )
        if code == _BUILD_FAILED and not any(result.report.red for result in results):
            raise InputError(f"`bazel test` exited with {code}; see {see}")
        return Executed(results, not_built)


@contextlib.contextmanager
def _showing_progress(bazel_out: Path, labels: list[str]) -> Iterator[None]:
    """Prints, now and then, the latest line of each of these tests that runs on this machine."""
    ended = threading.Event()
    thread = threading.Thread(target=_follow, args=[bazel_out, labels, time.time(), ended])
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _follow(bazel_out: Path, labels: list[str], since: float, ended: threading.Event) -> None:
    shown: dict[str, tuple[str, float]] = {}
    spent = 0.0
    while not ended.wait(max(_LOOK_SECONDS, spent / _SHARE_OF_A_CORE)):
        started = time.thread_time()
        for name, folder in _test_folders(bazel_out, labels):
            before, then = shown.get(name, ("", -math.inf))
            line = _latest_line(folder, since)
            if line not in ("", before) and time.monotonic() - then >= _PAUSE_SECONDS:
                shown[name] = line, time.monotonic()
                say(f"{name}: {line}")
        spent = time.thread_time() - started


def _test_folders(bazel_out: Path, labels: list[str]) -> Iterator[tuple[str, Path]]:
    """Looks in every configuration, since the flags of the tests need not be the tool's."""
    for testlogs in bazel_out.glob("*/testlogs"):
        for label in labels:
            folder = testlogs / label.replace(":", "/", 1).lstrip("/")
            yield label, folder
            yield from ((f"{label} ({part.name})", part) for part in folder.glob("*_of_*"))


def _latest_line(folder: Path, since: float) -> str:
    """Empty unless the test runs. Bazel removes test.xml before a run, and writes it after."""
    with contextlib.suppress(OSError):
        stat = (folder / "test.log").stat()
        if stat.st_mtime >= since and not (folder / "test.xml").exists():
            with (folder / "test.log").open("rb") as log:
                log.seek(max(0, stat.st_size - _TAIL_BYTES))
                last = log.read(_TAIL_BYTES).split(b"\n")[-2:][0]
            if last.startswith(_OURS):
                return last.removeprefix(_OURS).decode(errors="replace")
    return ""
