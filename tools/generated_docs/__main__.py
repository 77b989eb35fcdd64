"""Run it at the checkout's root, with a Python in which `benchplan` is importable."""

from __future__ import annotations

import json
from pathlib import Path

from benchplan._base.atomic import write_text

from . import cli, plan

DOCS = Path(__file__).resolve().parents[2] / "docs"


def stale_pages(docs: Path) -> dict[Path, str]:
    """Returns the fresh text of each file that differs from it."""
    pages = {
        docs / "commands.md": cli.with_commands((docs / "commands.md").read_text("utf-8")),
        docs / "plan.md": plan.with_tables((docs / "plan.md").read_text("utf-8")),
        docs / "plan.schema.json": json.dumps(plan.json_schema(), indent=1) + "\n",
    }
    return {
        path: text
        for path, text in pages.items()
        if not path.exists() or path.read_text("utf-8") != text
    }


if __name__ == "__main__":
    for path, text in stale_pages(DOCS).items():
        write_text(path, text)
        print(f"Wrote {path}")
