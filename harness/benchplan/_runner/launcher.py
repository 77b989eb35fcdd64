"""Launches one side of a case, as often as asked, and reads each launch."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from pathlib import Path

from benchplan._base.scratch import remove
from benchplan._environments.variables import find_program
from benchplan._judge.plaidml import judge_exception
from benchplan._model.invocation import command, fill
from benchplan._model.report import LOG_FILE
from benchplan._model.series import Measurements
from benchplan._model.verdict import Finding
from benchplan._runner import reading
from benchplan._runner.job import ControlError, Job, NotMeasuredError, Side
from benchplan._sampling import host, process
from benchplan._sampling.guardian import Launch
from benchplan._sampling.log import Log

MAX_READ_OUTPUT_BYTES = 8 * 2**30


class Launcher:
    """Call it with a deadline to launch once.

    Attributes:
        results: Holds the files of the latest launch.
        crash: How a launch ended, if badly and if its results are judged all the same.
    """

    def __init__(
        self, job: Job, side: Side, shard: int, variables: dict[str, str], results: Path, log: Log
    ) -> None:
        self._job, self._side, self._log = job, side, log
        self._cwd = side.root / job.case.cwd
        self._output = job.scratch / LOG_FILE
        self._cpus = host.cpus_to_pin(job.case.sampling.pin_cpus)
        self._fillers = (str(results), variables.get("BENCHPLAN_DEVICES", ""))
        self._log_start = 0
        self.results = results
        self.crash: Finding | None = None
        self.argv = [*command(job.case, side.build, shard, *self._fillers), *job.extra_args]
        threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(len(self._cpus)))
        declared = {key: fill(value, *self._fillers) for key, value in side.build.env.items()}
        self.variables = {**variables, **(threads if self._cpus else {}), **declared}
        if side.libraries:
            folders = [*map(str, side.libraries), self.variables.get("LD_LIBRARY_PATH")]
            self.variables["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))

    def __call__(self, deadline: float) -> Measurements:
        try:
            return self._launch(deadline)
        except NotMeasuredError as stop:
            raise self.blamed(stop) from None

    def blamed(self, stop: NotMeasuredError) -> NotMeasuredError:
        return stop if self._side is self._job.treatment else ControlError(stop.finding)

    def _launch(self, deadline: float) -> Measurements:
        case = self._job.case
        remove(self.results)
        self.results.mkdir(parents=True)
        if case.sampling.evict_caches:
            host.evict_cpu_caches()
        with reading.only_new(case.reading.files, self._cwd, self.results, self._fillers[1]):
            ended = self._run(deadline)
        self._log.end_line()
        if ended.how != "exited":
            raise self._unfinished(ended)
        if ended.code:
            return self._after_crash(ended.code)
        if case.reading.format == "plaidml":
            judged = case.criteria.timing or case.criteria.outputs
            return reading.read_plaidml(case, self.results, required=judged)
        if case.reading.format == "walltime":
            return reading.wall_time(ended.seconds)
        return reading.read_files(case, self.results, self._output)

    def _run(self, deadline: float) -> process.Exit:
        program = self._program()
        self._log_start = self._log.size
        argv = [program, *self.argv[1:]]
        launch = Launch(
            program, argv, self.variables, str(self._cwd), deadline, self._cpus, self._job.watched
        )
        if not reading.reads_output(self._job.case):
            return process.run(launch, self._log.write)
        with self._output.open("wb") as raw:

            def keep(data: bytes) -> None:
                self._log.write(data)
                raw.write(data)
                if raw.tell() > MAX_READ_OUTPUT_BYTES:
                    message = f"the workload printed over {MAX_READ_OUTPUT_BYTES:,} bytes"
                    raise NotMeasuredError.of("result", message)

            return process.run(launch, keep)

    def _program(self) -> str:
        name, path = self._side.build.runner, self.variables["PATH"]
        if not self._cwd.is_dir():
            raise NotMeasuredError.of(
                "setup", f"the folder {self._job.case.cwd} (`cwd`) is missing"
            )
        if self._side.program or "/" in name:
            return str(self._side.program or self._cwd / name)
        if program := find_program(name, path):
            return program
        message = f"the runner {name!r} is not on PATH; add it to `conda_env` or `wheels`"
        raise NotMeasuredError.of("setup", message, f"{name} in {path}", "no such program")

    def _unfinished(self, ended: process.Exit) -> NotMeasuredError:
        if ended.how == "unstarted":
            reason = os.strerror(ended.code)
            return NotMeasuredError.of("setup", f"{self.argv[0]} could not be started: {reason}")
        if ended.how == "timeout":
            limit = f"{self._job.case.timeout_minutes * 60:g} s"
            return NotMeasuredError.of(
                "timeout", f"timed out after {limit}", f"an end within {limit}", "no end"
            )
        return NotMeasuredError.of("crash", "the run was stopped from outside")

    def _after_crash(self, code: int) -> Measurements:
        case = self._job.case
        if case.reading.format == "plaidml":
            try:
                reading.read_plaidml(case, self.results, required=False)
            except NotMeasuredError as stop:
                if stop.finding.kind == "exception":  # A cut-off file says less than the crash.
                    raise
        how = f"exit code {code}" if code > 0 else f"signal {-code} ({signal.strsignal(-code)})"
        said = self._log.tail(start=self._log_start).strip()
        last_line = said.rpartition("\n")[2][:200]
        message = f"the workload crashed with {how}" + f": {last_line}" * bool(said)
        crash = Finding("error", "crash", message, "exit code 0", how)
        # An uncaught exception ends in an exit code or, in C++, in SIGABRT.
        raised = code > 0 or code == -signal.SIGABRT
        if raised and case.criteria.expected and case.criteria.expected in said:
            raise NotMeasuredError(judge_exception(case.criteria.expected, case.criteria))
        if case.reading.format == "dynamo" and case.control is None:
            # Its table says why a model failed, and whether that was known.
            with contextlib.suppress(NotMeasuredError):
                measured = reading.read_files(case, self.results, self._output)
                self.crash = crash
                return measured
        raise NotMeasuredError(crash)


def cool_down(seconds: float, deadline: float) -> None:
    time.sleep(max(0, min(seconds, deadline - time.monotonic())))
