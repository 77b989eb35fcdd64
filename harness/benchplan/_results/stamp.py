"""Commit, user and build URL: added after a run, so that they spoil no cache key."""

from __future__ import annotations

import os
import subprocess
from datetime import datetime, timezone

from benchplan._base.errors import InputError

_GIT_TIMEOUT_SECONDS = 30


def stamp(commit: str = "", commit_time: str = "", control_commit: str = "") -> dict[str, str]:
    """Returns the known keys of `Report.stamp`, asking git and the environment for the rest.

    Times are given in ISO 8601 or as seconds since 1970, and come back as UTC in ISO 8601.
    """
    found, found_time = _describe(commit or "HEAD")
    control, control_time = _describe(control_commit) if control_commit else ("", "")
    values = {
        "commit": found or commit or _first_set("BUILDKITE_COMMIT", "GITHUB_SHA"),
        "commit_time": _utc(commit_time or found_time),
        "control_commit": control or control_commit,
        "control_commit_time": _utc(control_time),
        "user": _first_set("BUILDKITE_BUILD_CREATOR", "GITHUB_ACTOR", "USER", "LOGNAME"),
        "build_url": _build_url(),
    }
    return {key: value for key, value in values.items() if value}


def merged(own: dict[str, str], gathered: dict[str, str]) -> dict[str, str]:
    """Fills the gaps in a report's own stamp, but never dates one commit with another's time."""
    result = dict(gathered)
    for key in ("commit", "control_commit"):
        if key in own and own[key] != gathered.get(key):
            result.pop(f"{key}_time", None)
    return result | own


def parse_time(text: str) -> datetime | None:
    """Reads ISO 8601 (UTC unless it says otherwise) or seconds since 1970."""
    try:
        if text.isdigit():
            return datetime.fromtimestamp(int(text), timezone.utc)
        moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
        return moment.replace(tzinfo=moment.tzinfo or timezone.utc).astimezone(timezone.utc)
    except (OSError, OverflowError, ValueError):
        return None


def _utc(text: str) -> str:
    if not text:
        return ""
    moment = parse_time(text)
    if moment is None:
        raise InputError(f"{text!r} is not a commit time; write it like 2024-05-17T09:30:00+00:00")
    return moment.isoformat(timespec="seconds")


def _describe(revision: str) -> tuple[str, str]:
    """Returns a revision's hash and time; both are empty where git cannot tell."""
    command = ["git", "log", "-1", "--no-show-signature", "--format=%H %ct", "--end-of-options"]
    try:
        answer = subprocess.run(
            [*command, revision, "--"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=_GIT_TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.SubprocessError):
        return "", ""
    commit, _, seconds = answer.stdout.decode(errors="replace").strip().partition(" ")
    return commit, seconds


def _first_set(*names: str) -> str:
    return next(filter(None, map(os.environ.get, names)), "")


def _build_url() -> str:
    if url := os.environ.get("BUILDKITE_BUILD_URL"):
        job = os.environ.get("BUILDKITE_JOB_ID")
        return f"{url}#{job}" if job else url
    server, repository, run = (
        os.environ.get(f"GITHUB_{name}") for name in ("SERVER_URL", "REPOSITORY", "RUN_ID")
    )
    return f"{server}/{repository}/actions/runs/{run}" if server and repository and run else ""
