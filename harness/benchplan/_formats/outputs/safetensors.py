"""Finds the arrays in a .safetensors file.

That format's own library maps whole files into memory, and gives NumPy no 8-bit floats.
"""

from __future__ import annotations

from pathlib import Path

import msgspec

from benchplan._formats.outputs.stored import PICKLE, StoredArray, dtype_named, refusal
from benchplan.bench._safetensors import CODES, LENGTH_BYTES

MAX_HEADER_BYTES = 16 * 2**20
_METADATA = "__metadata__"
_DTYPES = {code: name for name, code in CODES.items()}


class _Entry(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    data_offsets: tuple[int, int]


def read_safetensors(path: Path) -> list[tuple[str, StoredArray]]:
    try:
        return _arrays(path, path.stat().st_size)
    except (ValueError, OSError, RecursionError, msgspec.DecodeError) as error:
        remedy = "write it with `bench.output` or safetensors' `save_file`"
        raise refusal(path, f"not a whole safetensors file ({error})", remedy) from None


def _arrays(path: Path, size: int) -> list[tuple[str, StoredArray]]:
    header = _header(path, size)
    entries = {
        name: msgspec.json.decode(text, type=_Entry)
        for name, text in msgspec.json.decode(header, type=dict[str, msgspec.Raw]).items()
        if name != _METADATA
    }
    arrays = []
    start = position = LENGTH_BYTES + len(header)
    for name, entry in sorted(entries.items(), key=lambda item: item[1].data_offsets):
        if entry.dtype not in _DTYPES:
            raise ValueError(f"{name!r:.80} has the unknown dtype {entry.dtype!r:.40}")
        array = StoredArray(path, dtype_named(_DTYPES[entry.dtype]), entry.shape, position)
        # Bytes that belong to no tensor may be those of an output that the header has lost.
        if entry.data_offsets != (position - start, position - start + array.bytes):
            raise ValueError(f"the offsets of {name!r:.80} do not fit its shape and its neighbours")
        arrays.append((name, array))
        position += array.bytes
    if position != size:
        raise ValueError(f"it has {size:,} bytes, where its header describes {position:,}")
    return arrays


def _header(path: Path, size: int) -> bytes:
    with path.open("rb") as stream:
        start = stream.read(LENGTH_BYTES)
        length = int.from_bytes(start, "little")
        if length > MAX_HEADER_BYTES:
            if b"data.pkl" in stream.read(512):  # In the ZIP file that torch.save writes.
                raise ValueError(PICKLE)
            limit = f"over the limit of {MAX_HEADER_BYTES:,}"
            raise ValueError(f"its header claims {length:,} bytes, {limit}")
        if LENGTH_BYTES + length > size:
            raise ValueError(f"it is cut off after {size:,} bytes, inside its header")
        return stream.read(length)
