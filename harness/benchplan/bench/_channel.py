"""The workload's end of the protocol in docs/formats.md."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sys
import threading
from typing import Any, Dict, Iterator

from benchplan.bench._pacing import RunBatch

VARIABLE = "BENCHPLAN_BENCH"
RESULTS_VARIABLE = "BENCHPLAN_RESULTS"
VERSION = 1
MESSAGES, ORDERS = "messages", "orders"
# Among the results, it has a folder for each checked call of a series but the first.
CALLS = "calls"
# A plan sets it to 1 if only one of the workload's ranks times anything.
RANKS_VARIABLE = "BENCHPLAN_RANKS"
# A process's rank and their number, as torchrun, Open MPI and MPICH give them.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
)
# An order is written at once, and no other follows before it is answered.
_LONGEST_ORDER = 256

Fields = Dict[str, Any]

# Threads take turns. A function that itself calls `time` gets through, for the runner to refuse.
_timing = threading.RLock()


class Mistake(ValueError):
    """What the script asks for would measure or check nothing."""


@contextlib.contextmanager
def refusing_mistakes(subject: str) -> Iterator[None]:
    """Has the runner end the workload, as a script might catch an exception and go on."""
    try:
        yield
    except Mistake as mistake:
        if VARIABLE not in os.environ:
            raise
        send("refusal", reason=f"{subject}{mistake}"[:1000])
        raise SystemExit(1) from None


def own_rank() -> tuple[int, int]:
    """Returns which of the processes that time in step this one is, and how many they are."""
    if os.environ.get(RANKS_VARIABLE) == "1":
        return 0, 1
    for rank, ranks in _LAUNCHERS:
        if rank in os.environ and ranks in os.environ:
            return int(os.environ[rank]), int(os.environ[ranks])
    group: Any = sys.modules.get("torch.distributed")
    if group and group.is_available() and group.is_initialized():
        return group.get_rank(), group.get_world_size()
    return 0, 1


def orders_of(rank: int) -> str:
    return f"{ORDERS}-{rank}" if rank else ORDERS


def send(kind: str, **fields: object) -> None:
    message = {"protocol": VERSION, "kind": kind, "pid": os.getpid(), **fields}
    line = json.dumps(message).encode() + b"\n"
    while line:
        line = line[os.write(_pipe(MESSAGES, os.O_WRONLY), line) :]


def time(series: Fields, run: RunBatch) -> float:
    with _timing:
        rank, ranks = own_rank()
        with contextlib.suppress(FileExistsError):
            os.mkfifo(os.path.join(os.environ[VARIABLE], orders_of(rank)), 0o600)
        send("time", **series, rank=rank, ranks=ranks)
        while True:
            order, *numbers = os.read(_pipe(orders_of(rank), os.O_RDONLY), _LONGEST_ORDER).split()
            if order == b"done":
                return float(numbers[0])
            try:
                batch = run(*map(int, numbers))
            except Mistake:
                raise
            except BaseException as error:
                # The script may catch this and go on.
                send("failed", rank=rank, error=f"{type(error).__name__}: {error}"[:1000])
                raise
            send("ran", rank=rank, **batch._asdict())


@functools.lru_cache(maxsize=None)
def _pipe(name: str, flags: int) -> int:
    return os.open(os.path.join(os.environ[VARIABLE], name), flags)
