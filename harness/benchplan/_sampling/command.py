"""One side of a case, ready to start."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from msgspec import Struct

from benchplan._base.errors import InputError
from benchplan._base.scratch import remove
from benchplan._sampling.guardian import Spawn


class Home(Struct, frozen=True):
    """The folder that we made for a side's caches, and all that it held before any launch."""

    folder: Path
    original: frozenset[Path]

    def restore(self) -> bool:
        """Removes what launches have added. Returns whether that included a file."""
        added = [path for path in self.folder.rglob("*") if path not in self.original]
        had_files = any(path.is_file() for path in added)
        for path in added:
            if path.parent == self.folder or path.parent in self.original:
                remove(path)
        return had_files


class Command(Struct, frozen=True):
    """What to start, and where.

    Attributes:
        program: The built file, when the runner is a label.
        results: Is emptied for each launch, and then holds its files.
        private: A folder that is emptied for each launch too, and is not kept.
        device: What fills `{device}`.
        watched: Processes whose death ends the workload.
        from_stub: As for `Spawn`.
    """

    argv: list[str]
    program: Path | None
    variables: dict[str, str]
    cwd: Path
    results: Path
    private: Path
    device: str
    cpus: list[int]
    watched: list[int]
    from_stub: bool = False
    home: Home | None = None

    def spawn(self, deadline: float) -> Spawn:
        """Raises InputError if the program cannot be found."""
        program = self._find_program()
        argv = [program, *self.argv[1:]]
        return Spawn(
            program,
            argv,
            self.variables,
            str(self.cwd),
            deadline,
            self.cpus,
            self.watched,
            self.from_stub,
        )

    def located_argv(self) -> list[str]:
        """Raises InputError if the program cannot be found."""
        return [self._find_program(), *self.argv[1:]]

    def _find_program(self) -> str:
        name = self.argv[0]
        if self.program or "/" in name:
            return str(self.program or self.cwd / name)
        if program := shutil.which(name, path=self.variables["PATH"]):
            return os.path.abspath(program)
        raise InputError(
            f"the runner {name!r} is not on PATH; add it to the environment or to `wheels`"
        )
