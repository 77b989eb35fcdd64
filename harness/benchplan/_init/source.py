"""Where rules_benchplan comes from: a folder, a release archive or a git repository."""

from __future__ import annotations

import base64
import json
import os
import re
import subprocess
import tarfile
import zlib
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlsplit

from benchplan._base.digests import file_digest
from benchplan._base.errors import InputError
from benchplan._init import editing
from benchplan._init.editing import Value

MODULE = "rules_benchplan"
FORMS = f"""\
  --from path/to/{MODULE}                 a folder
  --from path/to/{MODULE}-VERSION.tar.gz  a release archive, or its URL
  --from git+URL[@REV]                           a git repository"""
_GIT_SECONDS = 120
# An `@` before the path belongs to a user name: ssh://git@host/path, git@host:path.
_GIT = re.compile(r"git\+((?:[\w+]+://[^/]*|[^/:]*:)?[^@]+)(?:@(.+))?")


@dataclass
class Source:
    """The same attributes serve the override in MODULE.bazel and the rule in WORKSPACE.

    Attributes:
        rule_file: What to load `rule` from; empty for a native rule.
    """

    override: str
    rule: str
    rule_file: str
    attributes: dict[str, Value]
    note: str = ""


def locate(location: str | None, root: Path) -> Source:
    """`location` is the value of `--from`; without one, pip's record of this package tells."""
    location = location or _own_origin()
    if not location:
        problem = f"{MODULE} is not in the Bazel Central Registry; say where it comes from:"
        raise InputError(f"{problem}\n{FORMS}")
    if re.match(r"[\w+]+://[^/]*:[^/]*@", location):
        raise InputError("--from: the URL's password would be committed; put it in ~/.netrc")
    if git := _GIT.fullmatch(location):
        return _git(git[1], git[2] or "HEAD")
    if re.match(r"https?://", location):
        return _remote_archive(location)
    path = Path(unquote(urlsplit(location).path) if location.startswith("file:") else location)
    path = Path(os.path.expanduser(path))
    if path.is_dir():
        return _folder(path, root)
    if path.is_file():
        return local_archive(path)
    raise InputError.at(location, None, f"no such folder or file; the forms are:\n{FORMS}")


def _own_origin() -> str:
    try:
        record = json.loads(metadata.distribution("benchplan").read_text("direct_url.json") or "{}")
    except (metadata.PackageNotFoundError, ValueError):
        return ""
    if record.get("vcs_info", {}).get("vcs") == "git":
        return f"git+{record['url']}@{record['vcs_info']['commit_id']}"
    return str(record["url"]) if "dir_info" in record else ""


def _folder(path: Path, root: Path) -> Source:
    if not editing.read(path / "MODULE.bazel").find("module", name=MODULE):
        raise InputError.at(path, None, f"has no MODULE.bazel of {MODULE}; name its top folder")
    # A relative path stays relative, but Bazel reads it from the workspace's root.
    text = str(path) if path.is_absolute() else os.path.relpath(path.resolve(), root.resolve())
    return Source("local_path_override", "local_repository", "", {"path": text})


def local_archive(path: Path) -> Source:
    try:
        with tarfile.open(path) as archive:
            names = archive.getnames()
    except (tarfile.TarError, EOFError, zlib.error):
        names = []
    prefixes = [re.fullmatch(r"(?:\./)?(?:([^/]+)/)?bazel/extensions\.bzl", name) for name in names]
    prefix = next(filter(None, prefixes), None)
    if not prefix:
        message = f"not a whole tar archive of {MODULE}; take the one that tools/release builds"
        raise InputError.at(path, None, message)
    integrity = "sha256-" + base64.b64encode(bytes.fromhex(file_digest(path))).decode()
    note = "Only this machine has the archive: for others, put its URL in `urls`."
    url = Path(os.path.abspath(path)).as_uri()
    return _archive(note, integrity=integrity, strip_prefix=prefix[1] or "", urls=[url])


def _remote_archive(url: str) -> Source:
    """It is not downloaded, so only a release's name can tell the folder inside."""
    release = re.search(rf"/({MODULE}-[^/]+)\.tar\.gz$", unquote(re.split("[?#]", url)[0]))
    if not release:
        message = f"not named {MODULE}-VERSION.tar.gz; download it, and pass the file"
        raise InputError.at(url, None, f"{message} (or, for a git repository, git+URL)")
    note = "The archive was not downloaded: add the `integrity` that its release gives."
    return _archive(note, strip_prefix=release[1], urls=[url])


def _archive(note: str, **attributes: Value) -> Source:
    rule_file = "@bazel_tools//tools/build_defs/repo:http.bzl"
    return Source("archive_override", "http_archive", rule_file, attributes, note)


def _git(remote: str, revision: str) -> Source:
    if ":" not in remote:
        remote = os.path.abspath(remote)
    commit = revision if re.fullmatch("[0-9a-f]{40}", revision) else _commit(remote, revision)
    rule_file = "@bazel_tools//tools/build_defs/repo:git.bzl"
    return Source("git_override", "git_repository", rule_file, {"commit": commit, "remote": remote})


def _commit(remote: str, revision: str) -> str:
    # `^{}` is the commit behind an annotated tag. Tags go before branches, as in git.
    refs = [
        kind + revision + peeled
        for kind in ("", "refs/tags/", "refs/heads/")
        for peeled in ("^{}", "")
    ]
    try:
        done = subprocess.run(
            ["git", "ls-remote", "--", remote, *refs],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_GIT_SECONDS,
        )
    except (FileNotFoundError, subprocess.TimeoutExpired) as error:
        message = f"git did not answer ({error}); give all 40 digits of a commit after `@`"
        raise InputError.at(remote, None, message) from None
    if done.returncode:
        cause = done.stderr.strip().partition("\n")[0]
        raise InputError.at(remote, None, f"git cannot read it ({cause}); check the URL")
    commits = {ref: commit for commit, ref in map(str.split, done.stdout.splitlines())}
    for ref in refs:
        if ref in commits:
            return commits[ref]
    message = f"has no branch or tag {revision!r}; name one, or give all 40 digits of a commit"
    raise InputError.at(remote, None, message)
