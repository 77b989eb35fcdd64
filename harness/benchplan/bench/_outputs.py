"""Writes an output, and its reference, where the runner looks for them."""

from __future__ import annotations

import itertools
import os
import re
import zlib
from typing import Any

from benchplan.bench import _by_hand, _channel, _safetensors
from benchplan.bench._arrays import as_tensor

_LONGEST_STEM = 100


def record(series: _channel.Fields, array: Any, reference: Any) -> None:
    title = _by_hand.title(series)
    output = as_tensor(f"the output {title}", array)
    wanted = None if reference is None else as_tensor(f"the reference of {title}", reference)
    results = os.environ.get(_channel.RESULTS_VARIABLE)
    if results is None:
        _by_hand.output(series, output.dtype, output.shape)
        return
    for occurrence in itertools.count(2):
        try:
            _write(os.path.join(results, "outputs"), title, output)
            break
        except FileExistsError:
            params = {**series["params"], "occurrence": str(occurrence)}
            title = _by_hand.title({**series, "params": params})
    if wanted is not None:
        _write(os.path.join(results, "references"), title, wanted)


def _write(folder: str, title: str, tensor: _safetensors.Tensor) -> None:
    """The file's name is only for people. The checksum tells apart titles that it blurs."""
    stem = "_".join(re.findall(r"[A-Za-z0-9=-]+", title))[:_LONGEST_STEM]
    checksum = zlib.crc32(title.encode())
    if not os.path.lexists(folder):
        os.makedirs(folder, exist_ok=True)
    with open(os.path.join(folder, f"{stem}-{checksum:08x}.safetensors"), "xb") as stream:
        _safetensors.write(stream, title, tensor)
