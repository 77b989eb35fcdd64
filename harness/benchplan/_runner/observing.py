"""Turns what a launch left behind into an observation."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._formats.format import NoResultsError
from benchplan._formats.launches import LaunchReader, reads_output
from benchplan._model.case import Case
from benchplan._model.observation import Ending, Launch, Observation
from benchplan._model.outputs import OUTPUTS_FOLDER
from benchplan._model.references import Role
from benchplan._runner.outputs import OutputObserver


class CaseObserver:
    """An `Observer` for one attempt. `goldens` are the stored files of its shard."""

    def __init__(self, case: Case, output: Path, goldens: Mapping[Role, Path]) -> None:
        self._case, self._printed = case, output
        self._reader = LaunchReader(case.reading, case.id.workload)
        self.output = output if reads_output(case.reading) else None
        self._outputs = OutputObserver(case, goldens)

    def observe(self, launch: Launch, ending: Ending, results: Path) -> Observation:
        observation = Observation(launch, ending)
        if ending.how == "exited":
            observation = self._read(observation, results)
        return self._outputs.with_outputs(observation, results)

    def adopt_control(self, results: Path) -> None:
        """Takes what a control wrote earlier for that of its latest launch."""
        self._outputs.latest["control"] = results

    def _read(self, observation: Observation, results: Path) -> Observation:
        try:
            measured = self._reader.read(results, self._printed, observation.launch.elapsed)
        except InputError as error:
            empty = isinstance(error, NoResultsError)
            if empty and self._outputs_suffice(results):
                return observation
            return replace(observation, problem=str(error), empty=empty)
        return replace(observation, measured=measured)

    def _outputs_suffice(self, results: Path) -> bool:
        """Their judge refuses a launch that has none."""
        criteria = self._case.criteria
        expected = criteria.named_outputs == "required" or (results / OUTPUTS_FOLDER).is_dir()
        return self._case.judges_named_outputs and expected and not criteria.needs_series
