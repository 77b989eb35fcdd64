"""Tells which devices an installed PyTorch was built for, without importing it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path


def is_cpu_build(roots: Iterable[Path | None]) -> bool:
    """Looks at the first PyTorch under these prefixes. False if there is none."""
    for root in filter(None, roots):
        for file in root.glob("lib/python*/site-packages/torch/version.py"):
            text = file.read_text(encoding="utf-8", errors="replace")
            runtimes = re.findall(r"(?m)^(?:cuda|hip|xpu)\b[^=\n]*= *(\S+)", text)
            return bool(runtimes) and set(runtimes) <= {"None", "''", '""'}
    return False
