"""The workload's end of the protocol in docs/bench-protocol.md."""

from __future__ import annotations

import functools
import json
import os
import threading
from typing import Any, Dict

from benchplan.bench._pacing import Run

VARIABLE = "BENCHPLAN_BENCH"
RESULTS_VARIABLE = "BENCHPLAN_RESULTS"
VERSION = 1
MESSAGES, ORDERS = "messages", "orders"
# An order is written at once, and no other follows before it is answered.
_LONGEST_ORDER = 256

Fields = Dict[str, Any]

# Threads take turns. A function that itself calls `time` gets through, for the runner to refuse.
_timing = threading.RLock()


def send(kind: str, **fields: object) -> None:
    message = {"protocol": VERSION, "kind": kind, "pid": os.getpid(), **fields}
    line = json.dumps(message).encode() + b"\n"
    while line:
        line = line[os.write(_pipe(MESSAGES, os.O_WRONLY), line) :]


def time(series: Fields, run: Run) -> float:
    with _timing:
        send("time", **series)
        while True:
            order, *numbers = os.read(_pipe(ORDERS, os.O_RDONLY), _LONGEST_ORDER).split()
            if order == b"done":
                return float(numbers[0])
            try:
                batch = run(int(numbers[0]), int(numbers[1]))
            except BaseException as error:
                # The script may catch this and go on.
                send("failed", error=f"{type(error).__name__}: {error}"[:1000])
                raise
            send("ran", seconds=batch.seconds, wall=batch.wall)


@functools.lru_cache(maxsize=None)
def _pipe(name: str, flags: int) -> int:
    return os.open(os.path.join(os.environ[VARIABLE], name), flags)
