"""The kinds of text that any document may hold."""

from __future__ import annotations

import re

from benchplan._documents.kinds import Scalar, Schema

ANY_SCALAR: Schema = {"type": ["string", "number", "boolean"]}
STRING: Schema = {"type": "string"}


def matching(pattern: str, description: str, schema: Schema | None = None) -> Scalar:
    compiled = re.compile(pattern)

    def parse(text: str) -> str:
        if not compiled.fullmatch(text):
            raise ValueError
        return text

    return Scalar(description, parse, schema or ANY_SCALAR)


TEXT = Scalar("text", str, ANY_SCALAR)
VARIABLE = matching(r"[^=\s]+", "a variable's name", STRING)
