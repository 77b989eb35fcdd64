"""Reads a conda environment file into the packages that it asks for."""

from __future__ import annotations

import hashlib
import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchplan._documents.diagnostics import Diagnostics
from benchplan._documents.document import Node, read_document
from benchplan._documents.kinds import (
    TEXT,
    VARIABLE,
    Block,
    Context,
    Ignored,
    Key,
    ListOf,
    MappingOf,
    Scalar,
    matching,
    value_of,
)
from benchplan._environments.pip_lines import Requirements

_DEFAULT_CHANNEL = "conda-forge"
_MATCH_SPEC = re.compile(r"(?:[^\s-]\S*::)?(\w[\w.+*-]*)(?:[ =<>!~\[].*)?|https?://\S+", re.ASCII)
# Whether each of mamba's selectors holds. Workloads run on Linux only.
_SELECTORS = {"sel(linux)": True, "sel(unix)": True, "sel(osx)": False, "sel(win)": False}
_ROUND_OPERATOR = re.compile(r" ?([=<>!~,|]) ?")


@dataclass(frozen=True)
class CondaSpec:
    """What an environment file asks for.

    Attributes:
        channels: In order of priority; never empty.
        conda: Match specs.
        pip: Lines of a requirements file, options included, with `-r` files inlined.
        files: Every file that was read, the environment file first.
    """

    channels: list[str]
    conda: list[str]
    pip: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)

    def key(self) -> str:
        """Returns a SHA-256 that changes only when the request does."""
        request = [self.channels, sorted(set(self.conda)), self.pip, self.variables]
        return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()


def read_conda_file(path: Path, python: str = "", root: Path = Path()) -> CondaSpec:
    """Returns the file's request, with `python` as its Python version if one is given.

    Raises InputError with all diagnostics, one on each line.
    """
    diagnostics = Diagnostics(path, root)
    spec = check_conda_file(path, diagnostics, set())
    diagnostics.finish()
    if not python:
        return spec
    others = [item for item in spec.conda if _package_name(item) != "python"]
    return replace(spec, conda=[f"python={python}", *others])


def check_conda_file(path: Path, diagnostics: Diagnostics, watched: set[Path]) -> CondaSpec:
    """Reports the file's mistakes to `diagnostics`, and returns what could be read."""
    watched.add(path)
    diagnostics = diagnostics.about(path)
    if path.suffix in (".txt", ".in", ".toml") and not _looks_like_a_conda_file(path):
        diagnostics.error(1, "not a conda file; name it in 'requirements', not in 'conda_env'")
        return CondaSpec([_DEFAULT_CHANNEL], [])
    context = Context(diagnostics, homes={"pip": "the list of dependencies, as '- pip:'"})
    document = read_document(path, diagnostics)
    settings = _FILE.read(document, "a conda environment file", context) if document else None
    if settings is not None and settings.get("dependencies", ([],))[0] == []:
        diagnostics.error(1, "no dependencies; list the packages under 'dependencies:'")
    settings = settings or {}
    requirements = Requirements(diagnostics, watched)
    conda = []
    for item in value_of(settings, "dependencies", []):
        if isinstance(item, str):
            conda.append(item)
        else:
            for text, line in item:
                requirements.add(text, path, line)
    channels = [name for name in value_of(settings, "channels", []) if name != "nodefaults"]
    return CondaSpec(
        channels=channels or [_DEFAULT_CHANNEL],
        conda=list(dict.fromkeys(conda)),
        pip=requirements.lines,
        variables=value_of(settings, "variables", {}),
        files=[path, *requirements.files],
    )


def _looks_like_a_conda_file(path: Path) -> bool:
    return path.is_file() and re.search(rb"dependencies\W?:", path.read_bytes()) is not None


def _package_name(spec: str) -> str:
    found = _MATCH_SPEC.fullmatch(spec)
    return (found[1] or "").lower() if found else ""


def _match_spec(text: str) -> str:
    spaced = " ".join(text.split())
    if not _MATCH_SPEC.fullmatch(spaced):
        raise ValueError
    tight = _ROUND_OPERATOR.sub(r"\1", spaced)
    # In `name version build`, spaces separate the fields.
    return spaced if " " in tight else tight


class _PipLine(Scalar):
    def read(self, node: Node, key: str, context: Context) -> Any:
        text = super().read(node, key, context)
        return None if text is None else (text, node.line)


class _Dependency(Scalar):
    """A match spec, or the `pip:` list as pairs of text and line."""

    def read(self, node: Node, key: str, context: Context) -> Any:
        if not isinstance(node.value, dict):
            return super().read(node, key, context)
        if len(node.value) == 1 and (selector := next(iter(node.value))) in _SELECTORS:
            return self.read(node.value[selector], key, context) if _SELECTORS[selector] else []
        if list(node.value) != ["pip"]:
            advice = "only 'pip:' takes a colon, or a selector such as 'sel(linux):'"
            return self.refuse(node, key, context, advice)
        return [] if node.value["pip"].null else _PIP.read(node.value["pip"], "pip", context)


_PIP = ListOf(_PipLine("a list of requirements", str, {}), "")
_CHANNEL = matching(r"[^\s-]\S*", "a list of channel names or URLs")
_DEPENDENCY = _Dependency("a list of packages such as numpy=2.1", _match_spec, {})
_FILE = Block(
    "a conda environment file",
    {
        # The last two are conda-lock's.
        **dict.fromkeys(("name", "prefix", "platforms", "category"), Key(Ignored(), "")),
        "channels": Key(ListOf(_CHANNEL, "", unique=True), ""),
        "dependencies": Key(ListOf(_DEPENDENCY, ""), ""),
        "variables": Key(MappingOf(VARIABLE, TEXT, "a mapping of variables"), ""),
    },
)
