"""Gives a path to a file that the workload left, even inside Bazel's outputs.zip."""

from __future__ import annotations

import contextlib
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from benchplan._base.scratch import scratch_folder
from benchplan._results.result import Result
from benchplan._workflows.accept.update import Refusal


@contextlib.contextmanager
def on_disk(result: Result, name: str) -> Iterator[Path]:
    with scratch_folder() as scratch:
        path = scratch / name
        try:
            with result.open(name) as source:
                if result.outputs and not result.outputs.zipped:
                    path = result.outputs.file(name)
                else:
                    with path.open("wb") as copy:
                        shutil.copyfileobj(source, copy)
        except FileNotFoundError:
            raise Refusal(f"there is no {name} beside the report; run the case again") from None
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise Refusal(f"{name} cannot be read ({error}); run the case again") from None
        yield path
