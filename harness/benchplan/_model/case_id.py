"""What tells one case from all others. It alone spells their labels, folders and titles."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

_UNSAFE = r"[^A-Za-z0-9_.+=@,/-]"
_ACCENTS = "[\u0300-\u036f]"

_BATCH_SIZE = r"(?:BATCH_SIZE=|bs)(\d{1,12})"
_PYTHON = r"py(\d[\d.]*)"
_SHARD = r"shard_(\d{1,3})"
AXIS_NAME = r"[A-Za-z_][A-Za-z0-9_-]*"
_AXIS = rf"(?s)\s*({AXIS_NAME})\s*=(.*)"
# A comma that no name follows belongs to a value, as in `shape=64,64`.
_BETWEEN_AXES = rf",(?=\s*{AXIS_NAME}\s*=)"
_NO_BATCH_SIZE = "BATCH_SIZE=0"

# Names and values, sorted by name.
Axes = tuple[tuple[str, str], ...]


def plain_label(label: str) -> str:
    """Spells a label of the main repository in one way."""
    return label.lstrip("@") if label.lstrip("@").startswith("//") else label


def is_label(text: str) -> bool:
    """Tells a Bazel label from a path or a program name."""
    return text.startswith(("//", ":", "@"))


@functools.lru_cache(maxsize=1024)
def slug(name: str) -> str:
    """Returns `name` in characters that every Bazel version and shell takes as they are."""
    parts = re.sub(_UNSAFE, _spell, unicodedata.normalize("NFC", name)).split("/")
    return "/".join(part if part.strip(".") else "_" * max(len(part), 1) for part in parts)


def _spell(found: re.Match[str]) -> str:
    character = found[0]
    bare = re.sub(_ACCENTS, "", unicodedata.normalize("NFD", character))
    if not bare or (bare.isascii() and bare.isalpha()):
        return bare
    # Marks and digits tell words apart in many scripts, as letters do.
    return f"u{ord(character):04x}" if unicodedata.category(character)[0] in "LMN" else "_"


class CaseId(Struct, frozen=True, order=True):
    """A `batch_size` of 0, an empty `python` and no `axes` mean that the plan gives none."""

    suite: str
    workload: str
    platform: str
    batch_size: int = 0
    python: str = ""
    axes: Axes = ()

    @property
    def name(self) -> str:
        """What the command line calls it. Cases that differ only in `params` share it."""
        return f"{self.suite}/{self.workload}/{self.platform}"

    @property
    def params(self) -> dict[str, str]:
        return {"batch_size": str(self.batch_size), "python": self.python, **dict(self.axes)}

    @property
    def given_params(self) -> dict[str, str]:
        """`params`, without a batch size or a Python that the plan does not give."""
        return {**{name: self.params[name] for name in self._given}, **dict(self.axes)}

    @property
    def variation(self) -> str:
        """`params`, for people: such as `bs32 py3.12 n=256`, or nothing."""
        return " ".join(filter(None, [*self._tags(self._given), spell_axes(self.axes)]))

    @property
    def flags(self) -> list[str]:
        """The flags that give its `params`."""
        return [word for name, value in self.given_params.items() for word in flag_for(name, value)]

    @property
    def group_label(self) -> str:
        """The label of all cases of its name."""
        return slug(self.name)

    @property
    def group_folder(self) -> str:
        """The folder of all cases of its name. No name can lead outside the root."""
        return _safe_path(self.name)

    @property
    def folder(self) -> str:
        """Where its results and goldens sit."""
        parts = [self.group_folder]
        if self.batch_size or not self.axes:
            parts.append(f"BATCH_SIZE={self.batch_size}")
        if self.python:
            parts.append(_safe_part(f"py{self.python}"))
        if self.axes:
            parts.append(_safe_part(spell_axes(self.axes)))
        return "/".join(parts)

    def shard_folder(self, shard: int, shards: int) -> str:
        return f"{self.folder}/shard_{shard}" if shards > 1 else self.folder

    def label(self, varying: Collection[str] = ()) -> str:
        """Returns the name of its test.

        It shows a batch size or a Python that is `varying`, and every axis, so that a second value
        of an axis renames no test.
        """
        parts = [self.group_label, *self._tags(varying)]
        if self.axes:
            parts.append(",".join([axis_label(*axis) for axis in self.axes]))
        return "/".join(parts)

    def on(self, platform: str) -> CaseId:
        """Returns the same case on another platform, or itself for no platform."""
        return replace(self, platform=platform or self.platform)

    def has(self, params: dict[str, str]) -> bool:
        return params.items() <= self.params.items()

    @classmethod
    def guess(cls, path: Sequence[str]) -> CaseId:
        """Names a case after its folder or label, for a result that neither it nor a plan names."""
        names = [part for part in path if part]
        python, batch_size = "", 0
        axes: Axes = ()
        if len(names) > 3 and not re.fullmatch(_BATCH_SIZE, names[-1]):
            axes = parse_axes(names[-1])
        if axes:
            names.pop()
        if len(names) > 3 and (match := re.fullmatch(_PYTHON, names[-1])):
            python = match[1]
            names.pop()
        if len(names) > 3 and (match := re.fullmatch(_BATCH_SIZE, names[-1])):
            batch_size = int(match[1])
            names.pop()
        suite, workload, platform = ["-", "-", "-", *names][-3:]
        return cls(suite, workload, platform, batch_size, python, axes)

    @property
    def _given(self) -> list[str]:
        return [name for name in ("batch_size", "python") if getattr(self, name)]

    def _tags(self, names: Collection[str]) -> list[str]:
        tags = [f"bs{self.batch_size}"] if "batch_size" in names else []
        return [*tags, f"py{self.python}"] if "python" in names else tags


def flag_for(param: str, value: str) -> list[str]:
    if param in ("batch_size", "python"):
        return [f"--{param.replace('_', '-')}", value]
    return ["--param", f"{param}={value}"]


def spell_axes(axes: Axes) -> str:
    return ",".join([f"{name}={value}" for name, value in axes])


def parse_axes(text: str) -> Axes:
    """Reads such as `dtype=bfloat16,n=256`. Any other text gives none."""
    found = [re.fullmatch(_AXIS, part) for part in re.split(_BETWEEN_AXES, text)]
    axes = sorted((match[1], match[2].strip()) for match in found if match)
    return tuple(axes) if len(axes) == len(found) else ()


@functools.lru_cache(maxsize=1024)
def axis_label(name: str, value: str) -> str:
    return slug(f"{name}={value}".replace("/", "_"))


def shown_folder(folder: str) -> str:
    """Names a case's folder for people, without the level that only says it has no batch size."""
    return "/".join(part for part in folder.split("/") if part != _NO_BATCH_SIZE)


def shown_path(path: str) -> str:
    """The same for a path on disk: it marks the gap, or ends at the folder above."""
    return path.replace(f"/{_NO_BATCH_SIZE}/", "/.../").removesuffix(f"/{_NO_BATCH_SIZE}")


def shard_in(folder_name: str) -> int | None:
    """Returns the shard that a folder is named after, if any."""
    match = re.fullmatch(_SHARD, folder_name)
    return int(match[1]) if match else None


def continues_case_folder(folder_name: str) -> bool:
    """Whether a folder of this name, inside a case's, may be that of another case or a shard."""
    return any(re.fullmatch(pattern, folder_name) for pattern in (_SHARD, _PYTHON, _AXIS))


@functools.lru_cache(maxsize=1024)
def _safe_path(path: str) -> str:
    return "/".join(map(_safe_part, path.split("/")))


def _safe_part(part: str) -> str:
    if not part.strip("."):
        return "%2E" * len(part) or "%"
    if part.isprintable() and "/" not in part and "\\" not in part:
        return part
    return "".join(c if c.isprintable() and c not in "\\/" else f"%{ord(c):02X}" for c in part)
