"""Finds the CUDA kernels whose machine code differs between two builds. It needs no card."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import itertools
import mmap
import os
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from benchplan._base.digests import file_digest
from benchplan._base.scratch import scratch_folder
from benchplan._model.explanation import KernelChange, KernelCode

_ELF_MAGIC = b"\x7fELF"
# The section in which a program or a library keeps its device code.
_SECTION = b".nv_fatbin\0"
_SAME = "no CUDA kernel in the sides' own files differs, so look at the host's code or the launch"

_ARCHITECTURE = re.compile(r"code for (\S+)")
_RESOURCES = re.compile(r"Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+)")
_FUNCTION = re.compile(r"Function : (\S+)")
# The text of an instruction, and the top of its encoding, which says how it is scheduled.
_INSTRUCTION = re.compile(r"/\*[0-9a-f]+\*/\s+(.*?)\s*;.*\n\s*/\* 0x(\w{6})")
_SPILL = re.compile(r"\b(?:STL|LDL)\b")
# The banks that all kernels of a file share. A new variable moves the others in them.
_SHARED_CONSTANT = re.compile(r"c\[0x[34]\]\[[^]]*\]")
# What nvcc adds to the name of something local to a file. It depends on the file's folder.
_STATIC_PREFIX = re.compile(r"__nv_static_(\d+)_")
_INTERNAL_NAMESPACE = re.compile(r"_INTERNAL_\w+::")

# By name and architecture, and then by a digest of the code: files may each have one of a name.
Kernels = dict[tuple[str, str], dict[str, KernelCode]]


class _Unreadable(Exception):
    """cuobjdump refused a file, for the reason given."""


def changed_kernels(
    control: Iterable[Path], treatment: Iterable[Path], tools: Callable[[], Path], seconds: float
) -> tuple[list[KernelChange], list[str]]:
    """Searches each side's files and folders. Returns the changes, and notes on the comparison.

    `tools` gives the folder of cuobjdump and nvdisasm, and is called only if they are needed.
    """
    files = [_by_digest(filter(_holds_cuda, _files_in(roots))) for roots in (control, treatment)]
    if not any(files):
        return [], []
    if files[0].keys() == files[1].keys():
        return [], [_SAME]
    with scratch_folder() as scratch:
        reader = _Reader(tools(), scratch, time.monotonic() + seconds)
        try:
            # Disassembling is slow, and most of a large library's code has not changed by a byte.
            cubins = [reader.cubins(own) for own in _unshared(files)]
            old, new = (reader.kernels(own) for own in _unshared(cubins))
        except subprocess.TimeoutExpired:
            return [], ["the CUDA kernels could not be compared in the time that was left"]
    changes = [
        change
        for key in sorted({*old, *new})
        for change in _changes(*key, old.get(key, {}), new.get(key, {}))
    ]
    # Those that both sides have say most.
    changes.sort(key=lambda change: not (change.control and change.treatment))
    return changes, list(dict.fromkeys(reader.notes)) or ([] if changes else [_SAME])


class _Reader:
    """`notes` say what could not be read."""

    def __init__(self, tools: Path, scratch: Path, deadline: float) -> None:
        self._tools, self._scratch, self._deadline = tools, scratch, deadline
        self._origins: dict[Path, Path] = {}
        self.notes: list[str] = []

    def cubins(self, files: Iterable[Path]) -> dict[str, Path]:
        """Returns, by digest, the machine code of each source file for each architecture."""
        found = []
        for file in files:
            folder = self._scratch / str(len(self._origins))
            folder.mkdir()
            self._origins[folder] = file
            try:
                self._cuobjdump(folder, "--extract-elf", "all", str(file.absolute()))
                if not (own := list(folder.iterdir())):
                    raise _Unreadable("it has only PTX, which the driver compiles")
                found += own
            except _Unreadable as error:
                self._note(file, error)
        return _by_digest(found)

    def kernels(self, cubins: Iterable[Path]) -> Kernels:
        kernels: Kernels = defaultdict(dict)
        for cubin in cubins:
            try:
                dump = self._cuobjdump(cubin.parent, "-res-usage", "-sass", str(cubin))
                for key, digest, code in _parse(dump):
                    kernels[key][digest] = code
            except _Unreadable as error:
                self._note(self._origins[cubin.parent], error)
        return kernels

    def _note(self, file: Path, error: _Unreadable) -> None:
        self.notes.append(f"some CUDA kernels of {file.name} were not compared: {error}")

    def _cuobjdump(self, folder: Path, *arguments: str) -> str:
        done = subprocess.run(
            [self._tools / "cuobjdump", *arguments],
            cwd=folder,
            env={"PATH": str(self._tools), "TMPDIR": str(self._scratch)},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=self._deadline - time.monotonic(),
        )
        if done.returncode:
            raise _Unreadable(" ".join(done.stderr.split())[:300] or "cuobjdump failed")
        return done.stdout


def _files_in(roots: Iterable[Path]) -> Iterator[Path]:
    for root in roots:
        yield from filter(Path.is_file, root.rglob("*") if root.is_dir() else [root])


def _holds_cuda(file: Path) -> bool:
    if file.suffix in (".cubin", ".fatbin"):
        return True
    with file.open("rb") as stream:
        if stream.read(len(_ELF_MAGIC)) != _ELF_MAGIC:
            return False
        with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.rfind(_SECTION) >= 0


def _by_digest(files: Iterable[Path]) -> dict[str, Path]:
    return {file_digest(file): file for file in files}


def _unshared(sides: list[dict[str, Path]]) -> list[list[Path]]:
    shared = sides[0].keys() & sides[1].keys()
    return [[file for digest, file in own.items() if digest not in shared] for own in sides]


def _parse(dump: str) -> Iterator[tuple[tuple[str, str], str, KernelCode]]:
    """Raises _Unreadable for a dump of another form, as two that gave nothing would be equal."""
    head, *functions = _FUNCTION.split(dump)
    bodies = dict(zip(functions[::2], functions[1::2], strict=True))
    resources = {name: list(map(int, figures)) for name, *figures in _RESOURCES.findall(head)}
    architecture = _ARCHITECTURE.search(head)
    if "/*0000*/" in head or bodies.keys() != resources.keys():
        raise _Unreadable("cuobjdump's listing has a form that we do not know")
    for name, body in bodies.items():
        code = _INSTRUCTION.findall(body)
        while code and code[-1][0] == "NOP":
            code.pop()
        if not (code and architecture):
            raise _Unreadable(f"cuobjdump's listing of {name} has a form that we do not know")
        text = _with_numbered_constants("\n".join(map(" ".join, code)))
        registers, stack, shared = resources[name]
        figures = KernelCode(registers, len(_SPILL.findall(text)), stack, shared, len(code))
        digest = hashlib.sha256(f"{figures}{text}".encode()).hexdigest()
        yield (_demangled(name), architecture[1]), digest, figures


def _with_numbered_constants(text: str) -> str:
    numbers: dict[str, str] = {}
    return _SHARED_CONSTANT.sub(lambda c: numbers.setdefault(c[0], f"c{len(numbers)}"), text)


def _changes(
    name: str, architecture: str, old: dict[str, KernelCode], new: dict[str, KernelCode]
) -> Iterator[KernelChange]:
    gone = [code for digest, code in old.items() if digest not in new]
    came = [code for digest, code in new.items() if digest not in old]
    for before, after in itertools.zip_longest(gone, came):
        yield KernelChange(name, architecture, before, after)


def _demangled(symbol: str) -> str:
    if prefix := _STATIC_PREFIX.match(symbol):
        symbol = symbol[prefix.end() + int(prefix[1]) + 1 :]
    # Any other name is C's, and `f` would be read as the type `float`.
    address = symbol.startswith("_Z") and _demangler()(os.fsencode(symbol), None, None, None)
    if not address:
        return symbol
    name = os.fsdecode(ctypes.string_at(address))
    ctypes.CDLL(None).free(ctypes.c_void_p(address))
    return _INTERNAL_NAMESPACE.sub("", name)


@functools.cache
def _demangler() -> Callable[..., int | None]:
    """NVIDIA's wheel of cu++filt holds no program, and NumPy already needs this library."""
    function = ctypes.CDLL("libstdc++.so.6").__cxa_demangle
    function.restype = ctypes.c_void_p
    return function
