"""Writes outputs, and their references, where the runner looks for them."""

from __future__ import annotations

import copy
import os
import re
import zlib
from typing import Any, Callable

from benchplan.bench import _by_hand, _channel, _safetensors
from benchplan.bench._arrays import as_tensor, is_array, share_memory
from benchplan.bench._channel import Mistake
from benchplan.bench._clocks import Arguments

_LONGEST_STEM = 100


class Checker:
    """Records the results of some timed calls as outputs, each with its reference."""

    def __init__(self, series: _channel.Fields, reference: Callable[..., object]) -> None:
        self._series, self._reference = series, reference
        self._checks = 0
        # Kept until the call is over, so that it cannot find the answer in memory that is free.
        self._wanted: dict[str, Any] = {}

    def expect(self, arguments: Arguments) -> None:
        """Writes the reference at once, as the call might change what that is a view of."""
        self._wanted = {}
        self._wanted = _parts("`reference`", self._reference(*copy.deepcopy(arguments)))
        for place, array in self._wanted.items():
            _write(self._folder("references"), self._part(place), array)

    def record(self, result: object) -> None:
        parts, wanted = _parts("the function", result), self._wanted
        if parts.keys() != wanted.keys():
            raise Mistake(f"it returns {_layout(parts)}, but `reference` returns {_layout(wanted)}")
        for place, array in parts.items():
            _require_apart(self._part(place), array, wanted[place])
            _write(self._folder("outputs"), self._part(place), array)
        self._checks += 1

    def digest(self, result: object) -> object:
        """Returns the shape of each of its arrays, and a checksum of how that starts."""
        what = f"the output {_by_hand.title(self._series)}"
        tensors = (as_tensor(what, array) for array in _parts("the function", result).values())
        return [(tensor.shape, zlib.crc32(next(iter(tensor.chunks), b""))) for tensor in tensors]

    def _part(self, place: str) -> _channel.Fields:
        own = {"result": place} if place else {}
        return {**self._series, "params": {**self._series["params"], **own}}

    def _folder(self, kind: str) -> str:
        return kind if not self._checks else f"{_channel.CALLS}/{self._checks}/{kind}"


def record(series: _channel.Fields, array: Any, reference: Any) -> None:
    if reference is not None:
        _require_apart(series, array, reference)
    _write("outputs", series, array)
    if reference is not None:
        _write("references", series, reference)


def _parts(source: str, result: Any, place: str = "") -> dict[str, Any]:
    """Returns the arrays in a result by their place in it, such as `1` or `grads.0`."""
    if result is None and not place:
        raise Mistake(
            f"{source} returns None; return the array to check, even if it is an argument"
        )
    if isinstance(result, dict):
        items: Any = result.items()
    elif isinstance(result, (tuple, list)) and not is_array(result):
        items = enumerate(result)
    else:
        return {place: list(result) if isinstance(result, tuple) else result}
    parts = {}
    for key, item in items:
        if item is not None:
            parts.update(_parts(source, item, f"{place}.{key}" if place else str(key)))
    if not (parts or place):
        raise Mistake(f"{source} returns no array to check")
    return parts


def _layout(parts: dict[str, Any]) -> str:
    return "one array" if "" in parts else f"the arrays {', '.join(parts):.200}"


def _require_apart(series: _channel.Fields, array: Any, reference: Any) -> None:
    if share_memory(array, reference):
        raise Mistake(
            f"the output {_by_hand.title(series)} shares memory with its reference, so it could "
            "not differ; compute the reference into a buffer of its own"
        )


def _write(folder: str, series: _channel.Fields, array: Any) -> None:
    rank, ranks = _channel.own_rank()
    if ranks > 1:
        series = {**series, "params": {**series["params"], "rank": str(rank)}}
    title, is_output = _by_hand.title(series), folder.endswith("outputs")
    tensor = as_tensor(f"the {'output' if is_output else 'reference of'} {title}", array)
    results = os.environ.get(_channel.RESULTS_VARIABLE)
    if results is None:
        if is_output:
            _by_hand.output(series, tensor.dtype, tensor.shape)
        return
    folder = os.path.join(results, folder)
    if not os.path.lexists(folder):
        os.makedirs(folder, exist_ok=True)
    path = os.path.join(folder, _file_name(series))
    if os.path.lexists(path):
        raise Mistake(f"two outputs are named {title}; tell them apart with `params`")
    with open(path, "xb") as stream:
        _safetensors.write(stream, title, tensor)


def _file_name(series: _channel.Fields) -> str:
    """It is only for people. The checksum tells apart the titles that it blurs."""
    title = _by_hand.title({**series, "params": dict(sorted(series["params"].items()))})
    stem = "_".join(re.findall(r"[A-Za-z0-9=-]+", title))[:_LONGEST_STEM]
    return f"{stem}-{zlib.crc32(title.encode()):08x}.safetensors"
