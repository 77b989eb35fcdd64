"""Turns what a launch left behind into an observation."""

from __future__ import annotations

from pathlib import Path

from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._formats.format import NoResultsError
from benchplan._formats.launches import read_launch, reads_output
from benchplan._model.case import Case
from benchplan._model.observation import (
    Ending,
    Launch,
    Observation,
    OutputReference,
    OutputSummary,
    SideName,
)
from benchplan._model.report import OUTPUT_FILE


class CaseObserver:
    """An `Observer` for one attempt. `golden` is the file of golden outputs, if there is one."""

    def __init__(self, case: Case, output: Path, golden: Path | None) -> None:
        self._case, self._printed, self._golden = case, output, golden
        self.output = output if reads_output(case.reading) else None
        # The outputs of each side's latest launch, if that ran to its end.
        self._latest: dict[SideName, Path] = {}
        self._treatment_awaits_control = False

    def observe(self, launch: Launch, ending: Ending, results: Path) -> Observation:
        observation = Observation(launch, ending)
        if ending.how == "exited":
            observation = self._read(observation, results)
        self._latest.pop(launch.side, None)
        if not observation.completed:
            return observation
        self._latest[launch.side] = results / OUTPUT_FILE
        return replace(observation, outputs=self._summaries(launch.side))

    def _read(self, observation: Observation, results: Path) -> Observation:
        case, seconds = self._case, observation.launch.elapsed
        try:
            measured = read_launch(case.reading, case.id.workload, results, self._printed, seconds)
        except InputError as error:
            return replace(observation, problem=str(error), empty=isinstance(error, NoResultsError))
        return replace(observation, measured=measured)

    def _summaries(self, side: SideName) -> list[OutputSummary]:
        """Each of the treatment's launches is held against the control's once, when both are in."""
        summaries = []
        if side == "treatment":
            self._treatment_awaits_control = self._case.compares_control_outputs
            if self._case.criteria.golden_outputs:
                summaries.append(self._summary(self._golden, "golden"))
            if self._case.control_is_identical:
                self._latest["control"] = self._latest["treatment"]
        if self._treatment_awaits_control and self._latest.keys() == {"treatment", "control"}:
            self._treatment_awaits_control = False
            summaries.append(self._summary(self._latest["control"], "control"))
        return summaries

    def _summary(self, reference: Path | None, against: OutputReference) -> OutputSummary:
        from benchplan._formats.arrays import summarize_output

        precision = self._case.criteria.precision
        return summarize_output(self._latest["treatment"], reference, against, precision)
