"""What tells one case from all others. It alone spells their labels, folders and titles."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from benchplan._model.labels import slug

_BATCH_SIZE = re.compile(r"(?:BATCH_SIZE=|bs)(\d{1,12})")
_PYTHON = re.compile(r"py(\d[\d.]*)")
_SHARD = re.compile(r"shard_(\d{1,3})")


class CaseId(Struct, frozen=True, order=True):
    """A `batch_size` of 0 and an empty `python` mean that the plan gives none."""

    suite: str
    workload: str
    platform: str
    batch_size: int = 0
    python: str = ""

    @property
    def name(self) -> str:
        """What the command line calls it. Cases that differ only in `params` share it."""
        return f"{self.suite}/{self.workload}/{self.platform}"

    @property
    def params(self) -> dict[str, str]:
        return {"batch_size": str(self.batch_size), "python": self.python}

    @property
    def variation(self) -> str:
        """`params`, for people: such as `bs32 py3.12`, or nothing."""
        given = [name for name in self.params if getattr(self, name)]
        return " ".join(self._tags(given))

    @property
    def flags(self) -> list[str]:
        """The flags that choose it among the cases of its name."""
        given = {name: value for name, value in self.params.items() if value}
        return [word for name, value in given.items() for word in (flag_for(name), value)]

    @property
    def group_folder(self) -> str:
        """The folder of all cases of its name. No name can lead outside the root."""
        return "/".join(map(_safe_part, self.name.split("/")))

    @property
    def folder(self) -> str:
        """Where its results and goldens sit."""
        folder = f"{self.group_folder}/BATCH_SIZE={self.batch_size}"
        return f"{folder}/{_safe_part(f'py{self.python}')}" if self.python else folder

    def shard_folder(self, shard: int, shards: int) -> str:
        return f"{self.folder}/shard_{shard}" if shards > 1 else self.folder

    def label(self, varying: Collection[str] = ()) -> str:
        """Returns the name of its test, which shows the `params` that are `varying`."""
        return "/".join([slug(self.name), *self._tags(varying)])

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
        if len(names) > 3 and (match := _PYTHON.fullmatch(names[-1])):
            python = match[1]
            names.pop()
        if len(names) > 3 and (match := _BATCH_SIZE.fullmatch(names[-1])):
            batch_size = int(match[1])
            names.pop()
        suite, workload, platform = ["-", "-", "-", *names][-3:]
        return cls(suite, workload, platform, batch_size, python)

    def _tags(self, names: Collection[str]) -> list[str]:
        tags = {"batch_size": f"bs{self.batch_size}", "python": f"py{self.python}"}
        return [tag for name, tag in tags.items() if name in names]


def flag_for(param: str) -> str:
    return f"--{param.replace('_', '-')}"


def varying_params(ids: Iterable[CaseId]) -> set[str]:
    """Returns the names of the parameters in which these cases differ."""
    first, *others = (case.params for case in ids)
    return {name for params in others for name in params if params[name] != first[name]}


def shard_in(folder_name: str) -> int | None:
    """Returns the shard that a folder is named after, if any."""
    match = _SHARD.fullmatch(folder_name)
    return int(match[1]) if match else None


def continues_case_folder(folder_name: str) -> bool:
    """Whether a folder of this name, inside a case's, may be that of another case or a shard."""
    return bool(_SHARD.fullmatch(folder_name) or _PYTHON.fullmatch(folder_name))


def _safe_part(part: str) -> str:
    if not part.strip("."):
        return "%2E" * len(part) or "%"
    return "".join(c if c.isprintable() and c not in "\\/" else f"%{ord(c):02X}" for c in part)
