"""The Python distributions that are installed somewhere, read without running that Python."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from email.message import Message


def python_distributions(prefix: Path) -> list[Message]:
    """Returns the metadata of each one."""
    sites = {str(path.resolve()) for path in prefix.glob("lib/python*/site-packages")}
    return distributions_in(sorted(sites))


def distributions_in(folders: list[str]) -> list[Message]:
    from importlib import metadata  # It is slow to load.

    found = (cast("Message", dist.metadata) for dist in metadata.distributions(path=folders))
    named = (fields for fields in found if fields and "Name" in fields and "Version" in fields)
    return sorted(named, key=lambda fields: (fields["Name"], fields["Version"]))
