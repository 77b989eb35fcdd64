"""Operators and kernels, from torch.profiler inside a `benchplan.bench` workload."""

from __future__ import annotations

from pathlib import Path

import msgspec
from msgspec.structs import replace

from benchplan._model.codec import Finite
from benchplan._model.experiment import Experiment
from benchplan._model.explanation import Part
from benchplan._model.series import title_of
from benchplan._sampling.command import Command
from benchplan._sampling.profiling.profiler import (
    Cost,
    Profile,
    Profiler,
    ProfilerError,
    Spot,
    is_compiled,
)
from benchplan.bench._profiling import SUMMARIES, VARIABLE

_OUTSIDE = "(outside any operator)"


class _Part(msgspec.Struct):
    """One without a name is the batch itself."""

    name: str
    on_device: bool
    seconds: Finite
    calls: Finite


class _Batch(msgspec.Struct):
    name: str
    params: dict[str, str]
    parts: list[_Part]


class Torch(Profiler):
    name = "torch"
    rank = 2
    # Each call adds events, which take far longer to sum up than to record.
    most_calls = 30
    most_batches = 5
    bears_stopping = True

    def suits(self, experiment: Experiment, command: Command) -> bool:
        return experiment.converses and not is_compiled(command)

    def is_vague(self, part: Part) -> bool:
        return part.name == _OUTSIDE

    def wrap(self, command: Command, folder: Path) -> Command:
        return replace(command, variables={**command.variables, VARIABLE: str(folder)})

    def read(
        self, experiment: Experiment, command: Command, folder: Path, seconds: float
    ) -> Profile:
        if not (folder / SUMMARIES).exists():
            return {}
        try:
            batches = msgspec.json.Decoder(_Batch).decode_lines((folder / SUMMARIES).read_bytes())
        except msgspec.DecodeError as error:
            raise ProfilerError(f"{SUMMARIES} cannot be read: {error}") from None
        profile: Profile = {}
        for batch in batches:
            series = title_of(batch.name, batch.params)
            for part in batch.parts:
                if part.name:
                    spot = Spot(part.name, "kernel" if part.on_device else "operator", "", series)
                    cost = Cost(part.seconds, part.calls)
                elif part.on_device:
                    continue  # The span of the batch on the device, which holds its kernels.
                else:
                    spot, cost = Spot(_OUTSIDE, series=series), Cost(part.seconds)
                # The quickest batch is the least disturbed.
                if spot not in profile or cost.seconds < profile[spot].seconds:
                    profile[spot] = cost
        return _without_waits(profile) if any(s.name != _OUTSIDE for s in profile) else {}


def _without_waits(profile: Profile) -> Profile:
    """A host that waits for a slow kernel would otherwise count it a second time."""
    return {
        spot: cost
        for spot, cost in profile.items()
        if not (spot.kind == "operator" and spot.name.endswith("Synchronize"))
    }


PROFILER = Torch()
