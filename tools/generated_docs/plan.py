"""The JSON Schema and the manual's tables of keys, from the tables that read a plan."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from benchplan._documents.kinds import Key, Schema
from benchplan._plan import grammar, options, series_rules


def _without_options(keys: Mapping[str, Key]) -> dict[str, Key]:
    return {name: key for name, key in keys.items() if name not in grammar.OVERRIDE.keys}


TABLES: dict[str, Mapping[str, Key]] = {
    "plan": grammar.PLAN.keys,
    "const": grammar.CONST.keys,
    "platform": grammar.PLATFORM.keys,
    "variant": grammar.VARIANT.keys,
    "suite": _without_options(grammar.SUITE.keys),
    "suite-platform": grammar.SUITE_PLATFORM.keys,
    "params": grammar.PARAMS.keys,
    "workload": _without_options(grammar.WORKLOAD.keys),
    "matrix": {**options.MATRIX, **grammar.MATRIX_OVERRIDES},
    "command": options.COMMAND,
    "reading": options.READING,
    "sampling": options.SAMPLING,
    "control": options.CONTROL.keys,
    "verdict": options.VERDICT,
    "quarantine": series_rules.QUARANTINE_BLOCK.keys,
    "ignored": options.IGNORED_OPTIONS,
}
_TABLE = re.compile(r"<!-- keys: ([\w-]+) -->\n(?:\|.*\n)*")


def json_schema() -> Schema:
    definitions = {name: key.schema() for name, key in options.OPTIONS.items()}

    def share(value: Any, name: str = "") -> Any:
        """Three layers take every option; each is spelt out once."""
        if name in definitions and value == definitions[name]:
            return {"$ref": f"#/definitions/{name}"}
        if isinstance(value, dict):
            return {key: share(item, key) for key, item in value.items()}
        return [share(item) for item in value] if isinstance(value, list) else value

    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A benchplan plan",
        **share(grammar.PLAN.schema()),
        "definitions": definitions,
    }


def with_tables(manual: str) -> str:
    """Returns `manual` with a fresh table under each `<!-- keys: NAME -->`."""
    return _TABLE.sub(lambda found: f"<!-- keys: {found[1]} -->\n{_table(found[1])}", manual)


def _table(name: str) -> str:
    names_by_key: dict[Key, list[str]] = {}
    for word, key in TABLES[name].items():
        names_by_key.setdefault(key, []).append(f"`{word}`")
    rows = ["| Key | Value | Default | Meaning |", "|---|---|---|---|"]
    for key, words in names_by_key.items():
        default = f"`{key.default}`" if key.default else ""
        rows.append(f"| {', '.join(words)} | {key.kind.description} | {default} | {key.summary} |")
    return "\n".join(rows) + "\n"
