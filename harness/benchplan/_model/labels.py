"""How a name stands in a Bazel label."""

from __future__ import annotations

import functools
import re
import unicodedata

_UNSAFE = re.compile(r"[^A-Za-z0-9_.+=@,/-]")
_ACCENTS = re.compile("[\u0300-\u036f]")


def is_label(text: str) -> bool:
    """Tells a Bazel label from a path or a program name."""
    return text.startswith(("//", ":", "@"))


@functools.lru_cache(maxsize=1024)
def slug(name: str) -> str:
    """Returns `name` in characters that every Bazel version and shell takes as they are."""
    parts = _UNSAFE.sub(_spell, unicodedata.normalize("NFC", name)).split("/")
    return "/".join(part if part.strip(".") else "_" * max(len(part), 1) for part in parts)


def _spell(found: re.Match[str]) -> str:
    character = found[0]
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", character))
    if not bare or (bare.isascii() and bare.isalpha()):
        return bare
    # Marks and digits tell words apart in many scripts, as letters do.
    return f"u{ord(character):04x}" if unicodedata.category(character)[0] in "LMN" else "_"
