"""Puts a file into a side's private workspace."""

from __future__ import annotations

from pathlib import Path

# Outside the sandbox, a write through a link would reach the checkout.
_MAX_COPIED_BYTES = 2**20


def place(source: Path, target: Path) -> None:
    """Copies a small file, and links to a large one."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    stat = source.stat()
    # Python follows a script's link, and would import undeclared files from beside it.
    if target.name.endswith(".py") or stat.st_size <= _MAX_COPIED_BYTES:
        target.write_bytes(source.read_bytes())
        target.chmod(stat.st_mode | 0o600)
    else:
        target.symlink_to(source)
