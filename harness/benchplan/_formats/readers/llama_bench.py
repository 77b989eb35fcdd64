"""llama-bench's JSON or JSON lines: the speed and the time of each test, under its settings."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

from benchplan._formats.format import Source
from benchplan._formats.json_tool import Item, JsonTool
from benchplan._formats.samples import as_params, summarized, timed, to_number
from benchplan._model.case import Reading
from benchplan._model.series import Series

Row = dict[str, Any]

# These are in the name, or describe the build, the machine and the results.
_NO_SETTINGS = (
    *("n_prompt", "n_gen", "n_depth", "model_filename", "model_size", "model_n_params"),
    *("build_commit", "build_number", "cpu_info", "gpu_info", "test_time"),
    *("avg_ns", "stddev_ns", "avg_ts", "stddev_ts"),
)
# There are some thirty settings. To keep titles short, most are left out while they are off.
_OFF = ("", "0", "0.00", "0x0", "False", "none", "auto")
_ALWAYS_SHOWN = ("n_gpu_layers", "flash_attn")


class LlamaBench(JsonTool[Row]):
    written_by = "-o json"
    expects = f"at least one test, as {written_by} or -o jsonl prints it"
    telltale_key = "avg_ts"
    layout = Row

    def sniff(self, document: dict[str, Any]) -> bool:
        return "n_prompt" in document and any(key in document for key in ("avg_ts", "samples_ts"))

    def items(self, records: list[Row], source: Source, reading: Reading) -> Iterator[Item]:
        for row in records:
            name, params = _test_name(row), _settings(row)
            yield _series(name, params, "tokens/s", row, "ts")
            if "avg_ns" in row or "samples_ns" in row:
                yield _series(f"{name} time", params, "ns", row, "ns")


def _test_name(row: Row) -> str:
    """As in llama-bench's own table."""

    def part(prefix: str, key: str) -> str:
        count = to_number(row.get(key))
        return f"{prefix}{count:.0f}" if count else ""

    tokens = "+".join(filter(None, [part("pp", "n_prompt"), part("tg", "n_gen")]))
    return (tokens or "test") + part(" @ d", "n_depth")


def _settings(row: Row) -> dict[str, str]:
    # The model's folder differs between sandboxes. This class splits at either kind of slash.
    model = PureWindowsPath(str(row.get("model_filename", ""))).name
    return {
        key: value
        for key, value in as_params({"model": model, **row}).items()
        if key not in _NO_SETTINGS and (value not in _OFF or key in _ALWAYS_SHOWN)
    }


def _series(name: str, params: dict[str, str], unit: str, row: Row, suffix: str) -> Series:
    if isinstance(samples := row.get(f"samples_{suffix}"), list):
        return timed(name, params, unit, samples)
    summary = {"mean": row.get(f"avg_{suffix}"), "stdev": row.get(f"stddev_{suffix}")}
    return summarized(name, params, unit, summary)


FORMAT = LlamaBench()
