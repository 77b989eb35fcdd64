"""One launch, from its start until all its processes have ended."""

from __future__ import annotations

import os
import time
from typing import BinaryIO

from benchplan._model.observation import Ending
from benchplan._sampling.command import Command
from benchplan._sampling.log import Transcript
from benchplan._sampling.process import Exit, Guarded, attend

MAX_READ_OUTPUT_BYTES = 8 * 2**30


class LiveLaunch:
    """Starts at once. `raw` gets all that it prints, for a format to read.

    Attributes:
        started: Seconds since 1970.
        memory: Once it is closed, `peak_memory_bytes` and `peak_memory_is_bound` of its `Launch`.
        refusal: Why we ended it ourselves; empty if we did not.
    """

    def __init__(
        self, command: Command, deadline: float, transcript: Transcript, raw: BinaryIO | None
    ) -> None:
        self._command, self._transcript, self._raw = command, transcript, raw
        self._outcome: tuple[Ending, float] | None = None
        self.started = time.time()
        self.refusal = ""
        self.memory: tuple[int | None, bool] = None, False
        self.guarded = Guarded(command.spawn(deadline), self._keep)

    @property
    def over(self) -> bool:
        return self.guarded.ended or bool(self.refusal) or self._outcome is not None

    def wait(self) -> None:
        while not self.over:
            attend([self.guarded])

    def close(self) -> tuple[Ending, float]:
        """Ends what is left of it. Returns how it ended, and after how many seconds."""
        if self._outcome is None:
            ended = self.guarded.close()
            if ended.peak_bytes:
                self.memory = ended.peak_bytes, ended.peak_bytes <= ended.inherited_bytes
            self._outcome = Ending(), ended.seconds  # In case the log cannot be written.
            self._transcript.flush()
            self._outcome = self._ending(ended), ended.seconds
        return self._outcome

    def _ending(self, ended: Exit) -> Ending:
        if self.refusal:
            return Ending()
        if ended.how == "unstarted":
            reason = os.strerror(ended.code)
            return Ending(ended.how, said=f"{self._command.argv[0]} could not be started: {reason}")
        if not ended.code:
            return Ending(ended.how)
        return Ending(ended.how, ended.code, self._transcript.tail(), self._transcript.exception())

    def _keep(self, data: bytes) -> None:
        self._transcript.write(data)
        if self._raw is not None:
            self._raw.write(data)
            if self._raw.tell() > MAX_READ_OUTPUT_BYTES:
                self.refusal = f"the workload printed over {MAX_READ_OUTPUT_BYTES:,} bytes"
