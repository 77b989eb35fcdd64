"""Finds what a crashed workload raised. Its last line is often a hint, or part of a shutdown."""

from __future__ import annotations

import re

# torch.distributed puts this before each line of a traceback.
_RANK = re.compile(r"^\[rank\d+\]: ?", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# What Python reports of an exception that did not end it, up to the line of that exception.
_IGNORED = re.compile(r"^Exception ignored.*\nTraceback.*\n(?: .*\n)*.*\n", re.MULTILINE)
# The groups of each make up the line.
_REPORTS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        # Python: the last frame, its source, and the exception, whose text may start below it.
        r'^  File ".*", line \d+.*\n(?: .*\n){0,50}([A-Za-z_][\w.<>]*)(?::\s+(\S.*)|:? *$)',
        # C++, with GCC's library and with LLVM's.
        r"^terminate called after throwing an instance of '(.*)'(?:\n +what\(\): +(.*))?",
        r"^libc\+\+abi: terminating .*exception of type (.*)",
        # C's assert, and the CHECK of glog and Abseil.
        r"^(.{0,300}(?:: Assertion .{1,500} failed\.|\] Check failed: .*))$",
        # Rust.
        r"^thread '.{0,100}'.{0,20} (panicked at .*):\n(.*)",
    )
]


def exception_line(output: str) -> str:
    """Returns the last exception in the output, with the first line of its text; or nothing."""
    text = _IGNORED.sub("", _RANK.sub("", _COLOUR.sub("", output)).replace("\r\n", "\n"))
    found = [match for report in _REPORTS for match in report.finditer(text)]
    if not found:
        return ""
    last = max(found, key=lambda match: match.start())
    return ": ".join(filter(None, last.groups())).strip()
