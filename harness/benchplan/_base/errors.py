"""The one expected failure, and its translation into a message and exit code 2."""

from __future__ import annotations

import errno
import io
import os
import sys
from collections.abc import Callable

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


class InputError(Exception):
    """Something that the user can put right. The message names the place and the remedy."""

    @classmethod
    def at(cls, file: object, line: int | None, message: str) -> InputError:
        return cls(f"{file}:{line}: {message}" if line else f"{file}: {message}")


def described(error: InputError | OSError) -> str:
    """Words an error of the system as ours are: the place first."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    if error.errno not in DISK_FULL:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    # A failed write does not say which file it was to.
    usual = f"{os.getcwd()}, {os.environ.get('TMPDIR', '/tmp')} or ~/.cache/benchplan"
    return f"{error.filename or usual}: {error.strerror}; free some, as with `benchplan prune`"


def guarded(action: Callable[[], int]) -> int:
    """Runs `action`. Only a bug of ours gives a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The locale may be ASCII.
    try:
        return action()
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Keep the flush at exit quiet too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        print(described(error), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
