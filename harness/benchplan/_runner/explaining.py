"""Explains a prepared case: where its time goes, and how its sides differ."""

from __future__ import annotations

import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median

from benchplan._base.errors import InputError
from benchplan._environments.cache import cache_root
from benchplan._environments.installers import fetched
from benchplan._model.case import Build
from benchplan._model.experiment import Experiment
from benchplan._model.explanation import PROFILES_FOLDER, Difference, Explanation, KernelChange
from benchplan._model.health import Health
from benchplan._model.observation import Launch, SideName
from benchplan._model.series import Series
from benchplan._model.verdict import Verdict
from benchplan._runner.preparation import Stage, passed_variables
from benchplan._runner.record import changed_packages
from benchplan._runner.stopping import Stopped
from benchplan._sampling.log import Log, Redactor
from benchplan._sampling.profiling.machine_code import changed_kernels
from benchplan._sampling.profiling.session import Session

_NOT_SLOW = "nothing was profiled, since it is not its time that failed"
_NO_CONTROL = "the case has no control, so this shows where the time goes, and not what changed"
# With the share by which two sides' figures may differ by chance.
_GAUGES: dict[str, tuple[Callable[[Health], float | None], float]] = {
    "clock, MHz": (lambda card: card.sm_clock_mhz, 0.01),
    "memory clock, MHz": (lambda card: card.memory_clock_mhz, 0.01),
    "temperature, Celsius": (lambda card: card.temperature_celsius, 0.1),
    "peak memory, MiB": (
        lambda card: card.peak_memory_bytes and card.peak_memory_bytes / 2**20,
        0.05,
    ),
    "seconds throttled": (lambda card: sum(card.throttled_seconds.values()), 0.5),
    "other processes": (lambda card: card.other_processes, 0),
}


def explain_red(
    experiment: Experiment, stage: Stage, verdict: Verdict, out: Path, log: Log
) -> Explanation:
    """Profiles the series that were slower. A case that failed otherwise is not launched again."""
    is_slow = any(f.kind == "performance" and f.severity == "failure" for f in verdict.findings)
    slower = [row for row in verdict.comparisons if row.verdict == "slower"]
    seconds = experiment.explain_minutes * 60

    def is_wanted(series: Series) -> bool:
        """A rate, such as `softmax GB/s`, stands for the series that it comes from."""
        names = [f"{row.name} " for row in slower if row.params == series.params]
        return not slower or any(name.startswith(f"{series.name} ") for name in names)

    try:
        if is_slow:
            log.say(f"profiling, for at most {seconds:g} s")
            return explain(experiment, stage, is_wanted, out, seconds, measured=verdict.launches)
        kernels, notes = _kernels(stage, seconds)
        differences = _differences(experiment, stage, verdict.launches)
        return _redacted(experiment, Explanation("", [], differences, [_NOT_SLOW, *notes], kernels))
    except (Stopped, Exception) as error:  # The verdict stands, whatever becomes of this.
        return _redacted(experiment, Explanation(notes=[f"profiling was cut short by {error!r}"]))


def explain(
    experiment: Experiment,
    stage: Stage,
    is_wanted: Callable[[Series], bool],
    out: Path,
    seconds: float,
    profiler: str = "",
    measured: Sequence[Launch] = (),
) -> Explanation:
    """The device's health is that of the `measured` launches, or else of the profiled ones."""
    redactor = Redactor(passed_variables(experiment).values())
    folder, deadline = out / PROFILES_FOLDER, time.monotonic() + seconds
    session = Session(experiment, stage.commands, is_wanted, folder, redactor, seconds, stage.watch)
    name, parts = session.profile(profiler)
    notes = list(dict.fromkeys(session.notes))
    if name and not experiment.control:
        notes.append(_NO_CONTROL)
    elif name and not any(part.share > 0 for part in parts):
        notes.append(f"{name} found nothing that grew by more than its own noise")
    differences = _differences(experiment, stage, measured or session.launches)
    kernels, more = _kernels(stage, deadline - time.monotonic())
    return _redacted(experiment, Explanation(name, parts, differences, notes + more, kernels))


def _kernels(stage: Stage, seconds: float) -> tuple[list[KernelChange], list[str]]:
    if "control" not in stage.code:
        return [], []

    def tools() -> Path:
        return fetched("cuobjdump", cache_root()) / "nvidia/cu13/bin"

    try:
        return changed_kernels(stage.code["control"], stage.code["treatment"], tools, seconds)
    except (InputError, OSError) as error:
        return [], [f"the CUDA kernels could not be compared: {error}"]


def _differences(
    experiment: Experiment, stage: Stage, launches: Sequence[Launch]
) -> list[Difference]:
    if experiment.control is None:
        return []
    old, new = experiment.control.build, experiment.treatment.build
    packages = changed_packages(stage.packages)
    differences = [
        Difference("command", "command", _command_line(old), _command_line(new)),
        Difference("command", "libraries", " ".join(old.libraries), " ".join(new.libraries)),
        *(
            Difference("variable", name, old.env.get(name, ""), new.env.get(name, ""))
            for name in sorted({*old.env, *new.env})
        ),
        *_in_health(launches),
        *(Difference("package", name, *versions) for name, versions in packages.items()),
    ]
    return [item for item in differences if item.control != item.treatment]


def _command_line(build: Build) -> str:
    return shlex.join([build.runner, *build.args])


def _in_health(launches: Sequence[Launch]) -> Iterator[Difference]:
    def typical(side: SideName, read: Callable[[Health], float | None]) -> float | None:
        cards = [card for launch in launches if launch.side == side for card in launch.health]
        figures = [figure for figure in map(read, cards) if figure is not None]
        return median(figures) if figures else None

    for name, (read, chance) in _GAUGES.items():
        old, new = typical("control", read), typical("treatment", read)
        if old is not None and new is not None and abs(new - old) > chance * max(old, new):
            yield Difference("device", name, f"{round(old, 2):g}", f"{round(new, 2):g}")


def _redacted(experiment: Experiment, explanation: Explanation) -> Explanation:
    return Redactor(passed_variables(experiment).values()).value(explanation)
