"""hyperfine's JSON: for each command its times, and a check of its exit codes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from benchplan._formats.format import Source
from benchplan._formats.json_tool import Item, JsonTool, has_rows_with
from benchplan._formats.samples import as_params, aside, checked, measured, summarized, timed
from benchplan._model.case import Reading


class _Command(Struct):
    """An exit code of None stands for a signal."""

    command: str
    parameters: dict[str, Any] = {}
    times: list[Any] = []
    exit_codes: list[int | None] = []
    memory_usage_byte: list[Any] = []
    mean: Any = None
    median: Any = None
    user: Any = None
    system: Any = None


class _File(Struct):
    results: list[_Command]


class Hyperfine(JsonTool[_File]):
    written_by = "--export-json FILE"
    expects = f"at least one command, as {written_by} writes it"
    telltale_key = "exit_codes"
    has_checks = True
    layout = _File

    def sniff(self, document: dict[str, Any]) -> bool:
        has_times = has_rows_with(document, "results", "times", "mean")
        return has_times and has_rows_with(document, "results", "command")

    def items(self, records: list[_File], source: Source, reading: Reading) -> Iterator[Item]:
        for record in records:
            for command in record.results:
                yield from _items(command)


def _items(result: _Command) -> Iterator[Item]:
    name, params = result.command, as_params(result.parameters)
    if result.times:
        yield timed(name, params, "s", result.times)
    else:
        summary = {"mean": result.mean, "p50": result.median}
        yield summarized(name, params, "s", {k: v for k, v in summary.items() if v is not None})
    for kind, mean in (("user", result.user), ("system", result.system)):
        if mean is not None:
            yield aside(measured(f"{name} {kind}_time", params, "s", [mean]))
    if result.memory_usage_byte:
        yield aside(measured(f"{name} memory", params, "B", result.memory_usage_byte))
    if result.exit_codes:
        yield checked(f"{name} exit_code", params, _failure(result.exit_codes))


def _failure(codes: list[int | None]) -> str:
    failed = [code for code in codes if code != 0]
    if not failed:
        return ""
    how = "a signal" if failed[0] is None else f"exit code {failed[0]}"
    return f"{len(failed)} of {len(codes)} runs failed, the first with {how}"


FORMAT = Hyperfine()
