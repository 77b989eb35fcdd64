"""The folder of a case's results: one run's at a time, and never an earlier run's."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

from benchplan._base.locks import exclusive
from benchplan._base.scratch import remove
from benchplan._model.report import CONTROL_FOLDER, REPORT_FILE
from benchplan._runner.job import SIDE_FOLDERS

# Holds each side's results while a shard runs.
WORK = ".launch"


@contextlib.contextmanager
def emptied(folder: Path) -> Iterator[None]:
    """Keeps other runs out for the block."""
    folder.mkdir(parents=True, exist_ok=True)
    with exclusive(folder, wait=False) as free:
        if not free:
            print(f"benchplan: waiting for another run to leave {folder}", file=sys.stderr)
    with exclusive(folder):
        # Verdicts first, in case this is killed halfway.
        for path in [*folder.glob(f"**/{REPORT_FILE}"), *folder.iterdir()]:
            remove(path)
        yield


def final_places(out: Path) -> dict[Path, Path]:
    """Returns where each side's results lie while it runs, and where afterwards."""
    return {
        out / WORK / SIDE_FOLDERS["control"]: out / CONTROL_FOLDER,
        out / WORK / SIDE_FOLDERS["treatment"]: out,
    }


def keep_results(out: Path) -> None:
    for side, place in final_places(out).items():
        if place != out and side.is_dir():
            side.rename(place)
        elif side.is_dir():
            for path in list(side.iterdir()):
                taken = path.name == REPORT_FILE or (out / path.name).exists()
                path.rename(out / (f"workload-{path.name}" if taken else path.name))
    remove(out / WORK)
