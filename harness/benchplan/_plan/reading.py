"""The options that say how results are read: `format`, and what the general formats need."""

from __future__ import annotations

from typing import Any

from benchplan._documents.diagnostics import Diagnostics, quoted
from benchplan._documents.document import Node
from benchplan._documents.kinds import (
    STRING,
    TEXT,
    Block,
    Context,
    Key,
    ListOf,
    MappingOf,
    Scalar,
    Settings,
    value_of,
)
from benchplan._formats.format import (
    Format,
    checked_columns,
    checked_pattern,
    is_user_file,
    plan_formats,
)
from benchplan._plan import values

_BUILT_IN = values.choice(plan_formats())
_HEADINGS = ListOf(values.WORD, "a list of headings", unique=True)


def _format(text: str) -> Any:
    return values.workspace_path(text) if is_user_file(text) else _BUILT_IN.parse(text)


class _Units(MappingOf):
    """Headings alone stand for columns that have no unit."""

    def read(self, node: Node, key: str, context: Context) -> Any:
        if isinstance(node.value, dict):
            given = {
                name: Node("", item.line) if item.null else item
                for name, item in node.value.items()
            }
            return super().read(Node(given, node.line), key, context)
        headings = _HEADINGS.read(node, key, context)
        return None if headings is None else dict.fromkeys(headings, "")

    def schema(self) -> dict[str, Any]:
        return {"anyOf": [super().schema(), *_HEADINGS.schema()["anyOf"]]}


class _Columns(Block):
    description = "a mapping of `params`, `values` and `ignore`"

    def read(self, node: Node, key: str, context: Context) -> Any:
        settings = super().read(node, key, context)
        if settings is None or any(setting.value is None for setting in settings.values()):
            return None
        try:
            return checked_columns(
                value_of(settings, "params", []),
                value_of(settings, "values", {}),
                value_of(settings, "ignore", []),
            )
        except ValueError as error:
            context.diagnostics.error(node.line, f"{quoted(key)}: {error}")
            return None


FORMAT = Scalar(
    f"{', '.join(plan_formats())}, or the path of a .py file",
    _format,
    {"anyOf": [_BUILT_IN.schema(), {**STRING, "pattern": r"\.py$"}]},
)
PATTERN = Scalar("a regular expression", checked_pattern, STRING)
COLUMNS = _Columns(
    "columns",
    {
        "params": Key(_HEADINGS, "The columns that say what a row measures."),
        "values": Key(
            _Units(values.WORD, TEXT, "a mapping of headings to units"),
            "Required. The columns of measurements, each with its unit.",
        ),
        "ignore": Key(_HEADINGS, "Columns that may differ between samples of one thing."),
    },
)


def require_options(options: Settings, format: Format, diagnostics: Diagnostics) -> None:
    for name in format.options:
        if name not in options:
            chosen = options["format"]
            message = f"the format {chosen.value} needs the option {quoted(name)}; add it"
            diagnostics.error(chosen.line, message)
