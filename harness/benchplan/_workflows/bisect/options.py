"""What the user asks of a search."""

from __future__ import annotations

from msgspec import Struct


class Options(Struct, frozen=True):
    """docs/bisect.md has the meaning of each. `good` and `bad` are whole hashes."""

    good: str
    bad: str
    build: str = ""
    packages: str = ""
    own_script: bool = False
    same_environment: bool = False
