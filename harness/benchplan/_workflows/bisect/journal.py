"""Keeps a search's answers, so that the same command goes on where it was stopped."""

from __future__ import annotations

import contextlib
from collections import defaultdict, deque
from pathlib import Path

from benchplan._base.atomic import write_json
from benchplan._base.errors import InputError
from benchplan._base.text import read_json
from benchplan._model.codec import decode, encode
from benchplan._workflows.bisect.questions import Answer


class Journal:
    """Each stored answer is given once: a question that is asked again wants fresh launches."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._entries: list[tuple[str, Answer]] = []
        with contextlib.suppress(InputError, OSError, ValueError):  # Losing it only costs time.
            self._entries = decode(read_json(path), list[tuple[str, Answer]])
        self._unused: dict[str, deque[Answer]] = defaultdict(deque)
        for key, answer in self._entries:
            self._unused[key].append(answer)
        self.resumed = len(self._entries)

    def recall(self, key: str) -> Answer | None:
        return self._unused[key].popleft() if self._unused[key] else None

    def add(self, key: str, answer: Answer) -> None:
        self._entries.append((key, answer))
        write_json(self._path, encode(self._entries))

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)
