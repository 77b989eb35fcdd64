"""A change to one stored file, worked out in full before anything is written."""

from __future__ import annotations

import contextlib
import io
import json
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from benchplan._base.atomic import replacing
from benchplan._base.scratch import scratch_folder
from benchplan._results.result import Result


class Refusal(Exception):
    """Why one result cannot be accepted. The others still are."""

    @classmethod
    def of_outputs(cls, difference: str) -> Refusal:
        return cls(f"{difference}; if the new outputs are right, add --replace-outputs")


@dataclass(frozen=True)
class Policy:
    """What may be replaced.

    Attributes:
        keep: `latest` takes the run as it is; `best` takes only what improves on the stored value.
        remove_missing: Under `best`, drop the rows that the run lacks.
        replace_outputs: Take outputs that failed the correctness check.
    """

    keep: Literal["latest", "best"] = "latest"
    remove_missing: bool = False
    replace_outputs: bool = False


@dataclass(frozen=True)
class Update:
    """What is to become of a file.

    Attributes:
        lines: The change, in words.
        content: Opens the new content; None leaves the file as it is, unless it is `removed`.
    """

    path: Path
    lines: list[str]
    content: Callable[[], IO[bytes]] | None = None
    removed: bool = False

    @property
    def changes(self) -> bool:
        return self.removed or self.content is not None

    def write(self) -> None:
        if self.removed:
            self.path.unlink(missing_ok=True)
        if self.content is None:
            return
        # A killed run leaves these behind, and they must not be committed with the goldens.
        for partial in self.path.parent.glob(".*.partial"):
            partial.unlink(missing_ok=True)
        with self.content() as source, replacing(self.path) as target:
            shutil.copyfileobj(source, target)


def json_update(path: Path, lines: list[str], value: object) -> Update:
    content = (json.dumps(value, indent=1, allow_nan=False) + "\n").encode()
    return Update(path, lines, lambda: io.BytesIO(content))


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
