"""Values to JSON and back. Types are checked, and unknown keys are ignored at any depth."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

import msgspec

T = TypeVar("T")
Json = dict[str, Any]
Finite = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]

VERSION_KEY = "format_version"


class NewerFormatError(ValueError):
    """What a later release wrote must be neither read nor overwritten."""


def encode(value: object) -> Any:
    return msgspec.to_builtins(value, enc_hook=os.fspath)


def decode(data: object, kind: type[T]) -> T:
    """Raises ValueError, with the place and the cause, for data of another shape."""
    try:
        return msgspec.convert(data, kind, dec_hook=_path)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def _path(kind: type, value: Any) -> object:
    return Path(value) if kind is Path else value


class StoredFormat(Generic[T]):
    """A format that users keep across releases.

    `upgrades[0]` turns a document of version 1 into one of version 2, and so on.
    """

    def __init__(self, kind: type[T], upgrades: Sequence[Callable[[Json], Json]] = ()) -> None:
        self._kind = kind
        self._upgrades = upgrades
        self.version = len(upgrades) + 1

    def encode(self, value: T) -> Json:
        return {VERSION_KEY: self.version, **encode(value)}

    def decode(self, data: Any) -> T:
        return decode(self.upgraded(data), self._kind)

    def upgraded(self, data: Any) -> Json:
        """Returns the document as this release would have written it."""
        version = data.get(VERSION_KEY) if isinstance(data, dict) else None
        problem = f"{VERSION_KEY} is {version!r:.40}"
        if not isinstance(version, int) or version < 1:
            raise ValueError(f"{problem}; this release reads 1 to {self.version}")
        if version > self.version:
            raise NewerFormatError(f"{problem}, from a newer release; upgrade")
        document: Json = data
        for upgrade in self._upgrades[version - 1 :]:
            document = upgrade(document)
        return document
