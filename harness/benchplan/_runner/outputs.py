"""Holds each launch's outputs against their references, while both are still on disk."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from benchplan._model.case import Case
from benchplan._model.observation import Observation, OutputReference, OutputSummary, SideName
from benchplan._model.outputs import OUTPUTS_FOLDER, REFERENCES_FOLDER, NamedOutputs
from benchplan._model.references import Role
from benchplan._model.report import OUTPUT_FILE


class OutputObserver:
    """Serves one attempt. NumPy is imported only where there is something to compare."""

    def __init__(self, case: Case, goldens: Mapping[Role, Path]) -> None:
        self._case, self._goldens = case, goldens
        # The results of each side's latest launch, if that ran to its end.
        self.latest: dict[SideName, Path] = {}
        self._treatment_awaits_control = False

    def with_outputs(self, observation: Observation, results: Path) -> Observation:
        """Each of the treatment's launches is held against the control's once, when both are in."""
        case, own = self._case, observation.side == "treatment"
        self.latest.pop(observation.side, None)
        if not observation.completed:
            return observation
        self.latest[observation.side] = results
        if own:
            self._treatment_awaits_control = case.needs_control_outputs
            if case.control_is_identical:
                self.latest["control"] = results
        control = None
        if self._treatment_awaits_control and self.latest.keys() == {"treatment", "control"}:
            self._treatment_awaits_control, control = False, self.latest["control"]
        named = self._named(own, control) if own or control else None

        summaries = []
        if own and case.criteria.golden_outputs:
            summaries.append(self._result_npy(self._goldens.get("outputs"), "golden"))
        wants_result_npy = named is None or case.criteria.precision != "untested"
        if control and case.compares_control_outputs and wants_result_npy:
            summaries.append(self._result_npy(control / OUTPUT_FILE, "control"))
        unjudged = self._unjudged(results) if own and case.criteria.outputs else []
        return replace(observation, outputs=summaries, named=named, unjudged=unjudged)

    def _named(self, own: bool, control: Path | None) -> NamedOutputs | None:
        case, results = self._case, self.latest["treatment"]
        if not case.judges_named_outputs:
            return None
        golden = self._goldens.get("named_outputs")
        folders = [results / OUTPUTS_FOLDER, results / REFERENCES_FOLDER]
        folders += [control / OUTPUTS_FOLDER] if control else []
        is_required = case.criteria.named_outputs == "required"
        if not (is_required or golden or any(folder.is_dir() for folder in folders)):
            return None
        from benchplan._formats.outputs.named import summarize_named

        return summarize_named(case, results, golden, control, own)

    def _result_npy(self, reference: Path | None, against: OutputReference) -> OutputSummary:
        from benchplan._formats.outputs.result_npy import summarize_output

        path = self.latest["treatment"] / OUTPUT_FILE
        return summarize_output(path, reference, against, self._case.criteria.precision)

    def _unjudged(self, results: Path) -> list[str]:
        """Returns a warning for each file that its author may believe to be judged."""
        criteria, warnings = self._case.criteria, []
        replaced = criteria.named_outputs == "required" and not criteria.golden_outputs
        if replaced and (results / OUTPUT_FILE).exists():
            warnings.append(f"{OUTPUT_FILE} is not judged beside `outputs`; set `precision`")
        if criteria.named_outputs == "ignored" or not (results / OUTPUTS_FOLDER).is_dir():
            return warnings
        from benchplan._formats.outputs.folder import SUFFIXES, files_in, is_array_file

        files = files_in(results / OUTPUTS_FOLDER)
        if criteria.named_outputs == "unset":
            files, remedy = list(filter(is_array_file, files)), "set `outputs` to yes or no"
        else:
            files = [file for file in files if not is_array_file(file)]
            remedy = f"write it as {' or '.join(SUFFIXES)}, or into another folder"
        return warnings + [f"{OUTPUTS_FOLDER}/{file} is not judged; {remedy}" for file in files]
