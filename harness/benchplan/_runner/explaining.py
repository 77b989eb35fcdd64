"""Explains a prepared case: where its time goes, and how its sides differ."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median

from msgspec.structs import replace

from benchplan._model.case import Build, Case
from benchplan._model.explanation import PROFILES_FOLDER, Difference, Explanation
from benchplan._model.health import Health
from benchplan._model.observation import Launch, SideName
from benchplan._model.series import Series
from benchplan._model.verdict import Verdict
from benchplan._runner.differences import changed_packages
from benchplan._runner.preparation import Stage, passed_variables
from benchplan._runner.stopping import Stopped
from benchplan._sampling.log import Log, Redactor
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


def explain_red(case: Case, stage: Stage, verdict: Verdict, out: Path, log: Log) -> Explanation:
    """Profiles the series that were slower. A case that failed otherwise is not launched again."""
    if not any(f.kind == "performance" and f.severity == "failure" for f in verdict.findings):
        differences = _differences(case, stage, verdict.launches)
        return _redacted(case, Explanation(differences=differences, notes=[_NOT_SLOW]))
    slower = [row for row in verdict.comparisons if row.verdict == "slower"]
    seconds = case.explain_minutes * 60
    log.say(f"profiling, for at most {seconds:g} s")

    def is_wanted(series: Series) -> bool:
        """A rate, such as `softmax GB/s`, stands for the series that it comes from."""
        names = [f"{row.name} " for row in slower if row.params == series.params]
        return not slower or any(name.startswith(f"{series.name} ") for name in names)

    try:
        return explain(case, stage, is_wanted, out, seconds, measured=verdict.launches)
    except (Stopped, Exception) as error:  # The verdict stands, whatever becomes of this.
        return _redacted(case, Explanation(notes=[f"profiling was cut short by {error!r}"]))


def explain(
    case: Case,
    stage: Stage,
    is_wanted: Callable[[Series], bool],
    out: Path,
    seconds: float,
    profiler: str = "",
    measured: Sequence[Launch] = (),
) -> Explanation:
    """The device's health is that of the `measured` launches, or else of the profiled ones."""
    redactor = Redactor(passed_variables(case).values())
    folder = out / PROFILES_FOLDER
    session = Session(case, stage.commands, is_wanted, folder, redactor, seconds, stage.watch)
    name, parts = session.profile(profiler)
    notes = list(dict.fromkeys(session.notes))
    if name and not case.control:
        notes.append(_NO_CONTROL)
    elif name and not any(part.share > 0 for part in parts):
        notes.append(f"{name} found nothing that grew by more than its own noise")
    differences = _differences(case, stage, measured or session.launches)
    return _redacted(case, Explanation(name, parts, differences, notes))


def _differences(case: Case, stage: Stage, launches: Sequence[Launch]) -> list[Difference]:
    if case.control is None:
        return []
    old, new = case.control, case.treatment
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


def _redacted(case: Case, explanation: Explanation) -> Explanation:
    redactor = Redactor(passed_variables(case).values())
    clean = redactor.text
    return replace(
        explanation,
        parts=[replace(p, name=clean(p.name), place=clean(p.place)) for p in explanation.parts],
        differences=[
            replace(item, control=clean(item.control), treatment=clean(item.treatment))
            for item in explanation.differences
        ],
        notes=[redactor.message(note) for note in explanation.notes],
    )
