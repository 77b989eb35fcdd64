"""Hands the Markdown to the CI service that this runs under."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._report.markdown import MAX_BYTES, markdown
from benchplan._report.run import Run

_AGENT_TIMEOUT_SECONDS = 120


def append_step_summary(run: Run) -> None:
    """Adds to GitHub's summary, if there is one. What the step has written counts in its limit."""
    if name := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(name).open("ab") as stream:
            separator = b"\n\n" if stream.tell() else b""
            room = MAX_BYTES - stream.tell() - len(separator)
            if text := markdown(run, passes=True, max_bytes=room):
                stream.write(separator + text.encode())


def annotate(run: Run, annotation: Path) -> None:
    style = "error" if run.red else "warning" if run.rows[0].notable else "success"
    # A retry keeps both of these, and so replaces its own annotation and no other job's.
    job = [os.environ.get(name) for name in ("BUILDKITE_STEP_ID", "BUILDKITE_PARALLEL_JOB")]
    context = "-".join(filter(None, ["benchplan", *job]))
    command = ["buildkite-agent", "annotate", "--style", style, "--context", context]
    try:
        subprocess.run(
            command, input=annotation.read_bytes(), check=True, timeout=_AGENT_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise InputError(
            f"--annotate: buildkite-agent failed ({error}); use the flag only in a Buildkite job. "
            f"The text is in {annotation}"
        ) from None
