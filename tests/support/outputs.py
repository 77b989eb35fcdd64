"""Writes named outputs as a workload would."""

import json
from pathlib import Path

import numpy as np

from benchplan.bench._safetensors import CODES


def safetensors(arrays, **changes):
    """Returns the file's bytes. `changes` replace fields of each tensor's entry."""
    header, data = {"__metadata__": {"format": "np"}}, b""
    for name, array in arrays.items():
        offsets = [len(data), len(data) + array.nbytes]
        entry = {"dtype": CODES[array.dtype.name], "shape": array.shape, "data_offsets": offsets}
        header[name], data = {**entry, **changes}, data + array.tobytes()
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def save(path, content):
    """`content` is bytes, an array for .npy, or a mapping of arrays for the other files."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif path.suffix == ".npy":
        np.save(path, content)
    elif path.suffix == ".npz":
        np.savez_compressed(path, **content)
    else:
        path.write_bytes(safetensors(content))
