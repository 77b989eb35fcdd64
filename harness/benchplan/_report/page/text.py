"""Names as the page writes them: in an address, and where a narrow screen may break them."""

from __future__ import annotations

import re
from urllib.parse import quote

from markupsafe import Markup, escape

from benchplan._base.markup import printable
from benchplan._report.run import Row

# After a separator, but never between the digits and the point of one number.
_BREAK = re.compile(r"(?<=[/,])(?=\S)|(?<=\dx)(?=\d)")


def address(row: Row) -> str:
    """A case is known by its name, which a retry does not change as it does its rank."""
    return quote(printable(row.title), safe="/,")


def breakable(name: str) -> Markup:
    return Markup("<wbr>").join(map(escape, _BREAK.split(name)))
