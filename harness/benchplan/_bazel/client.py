"""Calls Bazel again from a tool, with the flags that the tool was started under."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import IO

from benchplan._base.errors import InputError
from benchplan._base.markup import say
from benchplan._base.scratch import scratch_folder
from benchplan._bazel.wiring import Wiring
from benchplan._model.report import REDACTED

_CHANGED = re.compile(r"Build options? (.+?) ha(?:s|ve) changed")
_REFUSED = "analysis cache would have been discarded"
_SECRETS = re.compile(r"^(--(?:\w+_header|test_env)=[^=]*=).+|(://)[^/@]+(?=@)", re.DOTALL)


def in_query(label: str) -> str:
    """Quotes a label, in which a query would take `=` or `+` for an operator."""
    return json.dumps(label, ensure_ascii=False)


def bazel(
    args: list[str],
    cwd: Path | None = None,
    check: bool = True,
    capture: bool = False,
    log: IO[str] | None = None,
) -> subprocess.CompletedProcess[str]:
    """`cwd` is another commit's checkout; without it, this is the user's workspace."""
    program = os.environ.get("BENCHPLAN_BAZEL") or shutil.which("bazelisk") or "bazel"
    output = subprocess.PIPE if capture else log
    done = subprocess.run(
        [program, *args], cwd=cwd, stdout=output, stderr=output, text=True, errors="replace"
    )
    if check and done.returncode:
        command = next(word for word in args if not word.startswith("-"))
        where = " in the other commit's checkout" if cwd else ""
        see = f"see {log.name}" if log else "see above"
        raise InputError(f"{done.stderr or ''}`bazel {command}` failed{where}; {see}")
    return done


def checked_flags(wiring: Wiring, tool: str, own_flags: list[str]) -> list[str]:
    """Returns those that the wiring knows, then `own_flags`, which came after `--`.

    Raises InputError if the tool was started under build options that these leave out. It must be
    the tool's first call of Bazel, whose server then still has those options.
    """
    flags = [*(flag for flag in wiring.flags if flag not in own_flags), *own_flags]
    label = wiring.tool(tool)
    output_base = bazel(["info", "output_base"], check=False, capture=True).stdout.strip()
    if output_base and not wiring.testlogs.is_relative_to(os.path.realpath(output_base)):
        say(
            f"warning: startup options do not reach the commands that {label} runs, "
            "and build flags before `--` may not either; put those after `--`",
        )
        return flags
    lost = _options_that_differ(label, wiring.flags)
    # A flag may stand on both sides of `--`.
    if lost and (not own_flags or _options_that_differ(label, flags)):
        raise InputError(
            f"flags before `--` would not reach the builds, and they change {lost}; move them "
            f"after `--`, as in `bazel run {label} -- ... --config=NAME`"
        )
    return flags


def without_secrets(flag: str) -> str:
    """For a command that goes into a report."""
    return _SECRETS.sub(lambda match: (match[1] or match[2]) + REDACTED, flag)


def _options_that_differ(label: str, flags: list[str]) -> str:
    """Bazel names the options in which a command differs from the last, and can refuse to go on."""
    with scratch_folder() as scratch:
        probe = ["run", f"--script_path={scratch}/tool", "--noallow_analysis_cache_discard"]
        done = bazel([*probe, *flags, label], check=False, capture=True)
    if not done.returncode or _REFUSED not in done.stderr:
        return ""
    named = _CHANGED.search(done.stderr)
    return named[1] if named else "the build's options"
