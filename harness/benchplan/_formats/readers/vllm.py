"""The JSON of `vllm bench serve`, `latency` and `throughput`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from benchplan._formats.format import Source
from benchplan._formats.json_tool import Item, JsonTool
from benchplan._formats.samples import (
    as_params,
    checked,
    gathered,
    measured,
    secondary,
    summarized,
    timed,
    to_number,
)
from benchplan._model.case import Reading
from benchplan._model.pooling import pool
from benchplan._model.series import MAX_SAMPLES, Series

Result = dict[str, Any]

_SETTINGS = (
    *("backend", "label", "num_prompts", "request_rate", "burstiness", "max_concurrency"),
    *("ramp_up_strategy", "ramp_up_start_rps", "ramp_up_end_rps"),
)
_THROUGHPUTS = {
    "request_throughput": "requests/s",
    "output_throughput": "tokens/s",
    "total_token_throughput": "tokens/s",
}
# A server that does less work answers sooner, so these may not fall.
_WORK = ("total_input_tokens", "total_output_tokens", "total_num_tokens")
_STATISTIC = re.compile(r"(mean|median|std|p\d{1,3}(?:\.\d+)?)_(ttft|tpot|itl|e2el)_ms")
_STATISTICS = {"median": "p50", "std": "stdev"}
_DETAILS = {"ttft": "ttfts", "itl": "itls", "e2el": "latencies"}
# A long run has a gap for every token. Past so many, vLLM's own statistics stand for them.
_MOST_SAMPLES = MAX_SAMPLES // 10


class Vllm(JsonTool[Result]):
    written_by = "--save-result or --output-json"
    expects = f"a result, as {written_by} writes it"
    telltale_key = "request_throughput"
    has_checks = True
    supersedes = ("pytorch_v3",)
    layout = Result

    def sniff(self, document: dict[str, Any]) -> bool:
        return any(document.keys() >= keys for keys, _ in _BENCHMARKS)

    def items(self, records: list[Result], source: Source, reading: Reading) -> Iterator[Item]:
        runs = [gathered(source.path, _items(result)) for result in records]
        numbers = {to_number(result.get("run_number")) for result in records}
        if len(runs) > 1 and len(numbers - {None}) == len(runs):
            runs = [pool(runs)]
        for run in runs:
            yield from run.series
            yield from run.checks

    def repeats_other_files(self, path: Path) -> bool:
        return path.name == "summary.json" and any(path.parent.glob("run=*.json"))


def _items(result: Result) -> Iterator[Item]:
    for keys, read in _BENCHMARKS:
        if result.keys() >= keys:
            yield from read(result)


def _serve(result: Result) -> Iterator[Item]:
    params = _params(result, _SETTINGS)
    for key, unit in _THROUGHPUTS.items():
        if key == "request_throughput":
            yield timed(key, params, unit, [result[key]])
        elif result.get(key) is not None:
            yield secondary(measured(key, params, unit, [result[key]]))
    # Many releases end this key with a colon.
    if (goodput := result.get("request_goodput", result.get("request_goodput:"))) is not None:
        yield measured("request_goodput", params, "requests/s", [goodput])
    summaries: dict[str, dict[str, Any]] = {}
    for key, value in result.items():
        if found := _STATISTIC.fullmatch(key):
            summaries.setdefault(found[2], {})[_STATISTICS.get(found[1], found[1])] = value
    for name, summary in summaries.items():
        # An answer of one token has no time between tokens, which vLLM gives as 0.
        series = _latency_of_requests(name, params, summary, result)
        yield secondary(series) if name in ("tpot", "itl") else series
    yield from _work(result, params)
    yield checked("requests", params, _failure(result))


def _latency_of_requests(
    name: str, params: dict[str, str], summary: dict[str, Any], result: Result
) -> Series:
    """--save-detailed adds seconds for each request, among them the failed ones."""
    samples = []
    entries = _listed(result, _DETAILS.get(name, ""))
    for entry, error in zip(entries, _listed(result, "errors"), strict=False):
        if not error:
            samples += entry if isinstance(entry, list) else [entry]
    seconds = timed(name, params, "s", samples).values
    if 0 < len(seconds) <= _MOST_SAMPLES:
        return timed(name, params, "ms", [value * 1000 for value in seconds])
    return summarized(name, params, "ms", summary, result["completed"])


def _failure(result: Result) -> str:
    completed = to_number(result["completed"]) or 0
    failed = to_number(result.get("failed"))
    if failed is None:  # Older releases count only the others.
        failed = (to_number(result.get("num_prompts")) or completed) - completed
    errors = [str(error).strip() for error in _listed(result, "errors") if error]
    failed = max(failed, len(errors))
    if failed:
        cause = errors[0].rpartition("\n")[2][:200] if errors else ""
        return f"{failed:.0f} of {completed + failed:.0f} failed" + (f" ({cause})" if cause else "")
    return "" if completed else "none completed"


def _latency(result: Result) -> Iterator[Item]:
    yield timed("latency", _params(result), "s", _listed(result, "latencies"))


def _throughput(result: Result) -> Iterator[Item]:
    params = _params(result, ["num_requests"])
    yield timed("requests_per_second", params, "requests/s", [result["requests_per_second"]])
    yield timed("tokens_per_second", params, "tokens/s", [result.get("tokens_per_second")])
    yield from _work(result, params)


def _work(result: Result, params: dict[str, str]) -> Iterator[Series]:
    for key in _WORK:
        if result.get(key) is not None:
            yield replace(measured(key, params, "tokens", [result[key]]), better="higher")


def _params(result: Result, settings: Iterable[str] = ()) -> dict[str, str]:
    # A local model's folder differs between sandboxes.
    model = str(result.get("model_id") or "").rstrip("/").rpartition("/")[2]
    return as_params({"model": model or None, **{key: result.get(key) for key in settings}})


def _listed(result: Result, key: str) -> list[Any]:
    value = result.get(key)
    return value if isinstance(value, list) else []


# Each benchmark, with the keys that tell it.
_BENCHMARKS = (
    ({"completed", "request_throughput"}, _serve),
    ({"avg_latency", "latencies"}, _latency),
    ({"elapsed_time", "requests_per_second"}, _throughput),
)

FORMAT = Vllm()
