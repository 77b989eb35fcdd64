"""Edits a workspace's Starlark and text files, leaving the rest of each as it is."""

from __future__ import annotations

import ast
import contextlib
import json
import os
import warnings
from dataclasses import dataclass, field
from pathlib import Path

from benchplan._base.errors import InputError

Value = str | bool | list[str]


@dataclass
class Changes:
    """`additions` has the text for the end of each file; empty text means that it is kept."""

    additions: dict[Path, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def existing_text(path: Path) -> str:
    """Returns a file's text, or nothing if there is no file. Bazel lets any byte through."""
    data = _existing_bytes(path)
    if not json.detect_encoding(data).startswith("utf-8"):
        raise InputError.at(path, 1, "Bazel cannot read UTF-16 or UTF-32; save it as UTF-8")
    return data.decode("utf-8-sig", "replace")


def apply(additions: dict[Path, str]) -> None:
    """Appends in place, which keeps a file's mode, its owner and the links to it."""
    tails = {path: _tail(_existing_bytes(path), text) for path, text in additions.items() if text}
    for path in tails:
        _require_writable(path)
    with contextlib.ExitStack() as undo:
        for path, tail in tails.items():
            for folder in reversed(path.parents):
                if not folder.exists():
                    folder.mkdir()
                    undo.callback(folder.rmdir)
            if path.exists():
                undo.callback(os.truncate, path, path.stat().st_size)
            else:
                undo.callback(path.unlink, missing_ok=True)
            with path.open("ab") as stream:
                stream.write(tail)
        undo.pop_all()


def _existing_bytes(path: Path) -> bytes:
    if not os.path.lexists(path):
        return b""
    if not path.is_file():
        raise InputError.at(path, None, "is not a file; move it away and run this again")
    return path.read_bytes()


def _tail(before: bytes, text: str) -> bytes:
    newline = b"\r\n" if before.count(b"\r\n") * 2 > before.count(b"\n") else b"\n"
    line_ends = before[len(before.rstrip(b"\r\n")) :].count(b"\n")
    gap = newline * (2 - line_ends) if before else b""
    return gap + os.fsencode(text).replace(b"\n", newline)


def _require_writable(path: Path) -> None:
    nearest = next(place for place in (path, *path.parents) if os.path.lexists(place))
    if nearest != path and not nearest.is_dir():
        raise InputError.at(nearest, None, "is not a folder; move it away, or choose another")
    if not os.access(nearest, os.W_OK):
        raise InputError.at(nearest, None, "is not writable; change that and run this again")


@dataclass
class Call:
    """A top-level call. An argument that is not literal text is given as its source.

    Attributes:
        variable: What the result is assigned to; empty for nothing.
    """

    function: str
    args: list[str]
    keywords: dict[str, str]
    variable: str = ""


@dataclass
class Starlark:
    """`names` has every variable that the file uses, and every symbol that it loads."""

    calls: list[Call]
    names: set[str]

    def find(self, function: str, **keywords: str) -> list[Call]:
        named = (call for call in self.calls if call.function == function)
        return [call for call in named if keywords.items() <= call.keywords.items()]

    def unused_name(self, name: str) -> str:
        while name in self.names:
            name += "_"
        return name


def read(path: Path) -> Starlark:
    """Starlark's grammar is a subset of Python's, so Python's parser reads it."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(existing_text(path))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        message = "not valid Starlark; correct it and run this again"
        raise InputError.at(path, getattr(error, "lineno", 1), message) from None
    calls = [
        Call(
            ast.unparse(node.value.func),
            [_text(arg) for arg in node.value.args],
            {word.arg or "": _text(word.value) for word in node.value.keywords},
            ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else "",
        )
        for node in tree.body
        if isinstance(node, ast.Expr | ast.Assign) and isinstance(node.value, ast.Call)
    ]
    found = Starlark(calls, {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)})
    for load in found.find("load"):
        found.names.update(load.args[1:], load.keywords)
    return found


def _text(node: ast.expr) -> str:
    return str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)


def call(function: str, /, *args: str, **keywords: Value) -> str:
    """Returns a statement, laid out as buildifier would."""
    words = [*map(_literal, args), *(f"{key} = {_literal(keywords[key])}" for key in keywords)]
    if args or len(words) < 2 or function == "bazel_dep":
        return f"{function}({', '.join(words)})\n"
    return f"{function}(\n" + "".join(f"    {word},\n" for word in words) + ")\n"


def _literal(value: Value) -> str:
    if isinstance(value, bool):
        return str(value)
    # Bazel's Starlark has no \u escape, which JSON would use for a control character.
    if any(character < " " for character in "".join(value)):
        raise InputError(f"{value!r} holds a control character, which Bazel cannot take; rename it")
    return json.dumps(value, ensure_ascii=False)
