"""Gives a path to a file or folder that the workload left, even inside Bazel's outputs.zip."""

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


@contextlib.contextmanager
def folder_on_disk(result: Result, name: str) -> Iterator[Path]:
    """The folder need not exist."""
    assert result.outputs is not None
    source = result.outputs.file(name)
    if not result.outputs.zipped:
        yield source
        return
    with scratch_folder() as scratch:
        try:
            with zipfile.ZipFile(source) as archive:
                members = [item for item in archive.namelist() if item.startswith(f"{name}/")]
                archive.extractall(scratch, members)
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise Refusal(f"{source} cannot be read ({error}); run the case again") from None
        yield scratch / name
