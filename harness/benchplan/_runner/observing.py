"""Turns what a launch left into an observation, while its outputs are still on disk."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from pathlib import Path

from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._base.scratch import remove
from benchplan._formats.format import NoResultsError
from benchplan._formats.launches import LaunchReader, reads_output
from benchplan._judge.correctness import comparison_finding
from benchplan._model.experiment import Experiment
from benchplan._model.matching import identity
from benchplan._model.observation import (
    Ending,
    Launch,
    Observation,
    SideName,
)
from benchplan._model.outputs import OUTPUTS_FOLDER, REFERENCES_FOLDER, Against, OutputSummary
from benchplan._model.references import Role
from benchplan._model.report import OUTPUT_FILE
from benchplan._model.series import Series
from benchplan._model.statistics import MEDIAN
from benchplan._sampling.command import Command
from benchplan._sampling.launcher import Launcher


class CaseObserver:
    """An `Observer` for one attempt. `goldens` are the stored files of its shard."""

    def __init__(self, experiment: Experiment, output: Path, goldens: Mapping[Role, Path]) -> None:
        self._experiment, self._printed = experiment, output
        self._reader = LaunchReader(experiment.reading, experiment.case.id.workload)
        self.output = output if reads_output(experiment.reading) else None
        self._outputs = OutputObserver(experiment, goldens)
        self._first: dict[Hashable, Series] = {}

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
        series = [self._slimmed(series) for series in measured.series]
        return replace(observation, measured=replace(measured, series=series))

    def _slimmed(self, series: Series) -> Series:
        """Every launch is kept until the verdict, so it shares what it can with the first."""
        first = self._first.setdefault(identity(series), series)
        if first is series or not series.values:
            return series
        fields = ("name", "params", "unit", "per_launch", "variants", "proof", "stall_factor")
        alike = {key: getattr(first, key) for key in fields}
        alike = {key: value for key, value in alike.items() if value == getattr(series, key)}
        # Pooling works out the other statistics.
        return replace(series, summary={MEDIAN: series.typical}, **alike)

    def _outputs_suffice(self, results: Path) -> bool:
        """Their judge refuses a launch that has none."""
        criteria = self._experiment.criteria
        expected = criteria.named_outputs == "required" or (results / OUTPUTS_FOLDER).is_dir()
        return self._experiment.judges_named_outputs and expected and not criteria.needs_series


def examine_sides(
    experiment: Experiment,
    launcher: Launcher,
    commands: Mapping[SideName, Command],
    goldens: Mapping[Role, Path],
) -> None:
    """Where the sides' outputs differ, launches again to see whether each agrees with itself."""
    observations = launcher.observations
    differ = any(against == "control" for item in observations for _, against, _ in _faults(item))
    longest = max((item.launch.elapsed for item in observations), default=0)
    if not differ or not all(item.completed for item in observations):
        return
    if launcher.seconds_left < 3 * (longest + experiment.sampling.cooldown):
        return
    sides: list[SideName] = ["control", "treatment"] if experiment.against_commit else ["control"]
    for side in sides:
        results, observer = commands[side].results, OutputObserver(experiment, goldens)
        observer.latest["control"] = earlier = results.rename(results.with_name("earlier"))
        again = launcher.launch(side, warmup=True)
        seen = observer.with_outputs(Observation(ending=again.ending), results)
        remove(earlier)
        faults = _faults(seen)
        unsteady = [name for name, against, fails in faults if against == "control" and fails]
        wrong = [name for name, against, fails in faults if against != "control" or not fails]
        observations[-1] = replace(again, unsteady=unsteady, wrong=wrong)
        if not again.completed:
            return


def _faults(observation: Observation) -> list[tuple[str, str, bool]]:
    """Returns each output that did not pass, its reference, and whether they could be compared."""
    return [
        (row.name, row.against, finding.severity == "failure")
        for row in (observation.outputs.comparisons if observation.outputs else ())
        if row.got and (finding := comparison_finding(row)) and finding.severity != "note"
    ]


class OutputObserver:
    """Serves one attempt. NumPy is imported only where there is something to compare."""

    def __init__(self, experiment: Experiment, goldens: Mapping[Role, Path]) -> None:
        self._experiment, self._goldens = experiment, goldens
        # The results of each side's latest launch, if that ran to its end.
        self.latest: dict[SideName, Path] = {}
        self._treatment_awaits_control = False

    def with_outputs(self, observation: Observation, results: Path) -> Observation:
        """Each of the treatment's launches is held against the control's once, when both are in."""
        experiment, own = self._experiment, observation.side == "treatment"
        self.latest.pop(observation.side, None)
        if not observation.completed:
            return observation
        self.latest[observation.side] = results
        if own:
            self._treatment_awaits_control = experiment.needs_control_outputs
            if experiment.identical:
                self.latest["control"] = results
        control = None
        if self._treatment_awaits_control and self.latest.keys() == {"treatment", "control"}:
            self._treatment_awaits_control, control = False, self.latest["control"]
        varied = {series.name for series in observation.measured.series if series.proof == "varied"}
        named = self._named(own, control, varied) if own or control else None
        unjudged = self._unjudged(results, named) if own and experiment.criteria.outputs else []
        outputs = self._with_result_npy(named, own, control)
        return replace(observation, outputs=outputs, unjudged=unjudged)

    def _named(self, own: bool, control: Path | None, varied: set[str]) -> OutputSummary | None:
        experiment, results = self._experiment, self.latest["treatment"]
        if not experiment.judges_named_outputs:
            return None
        golden = self._goldens.get("named_outputs")
        folders = [results / OUTPUTS_FOLDER, results / REFERENCES_FOLDER]
        folders += [control / OUTPUTS_FOLDER] if control else []
        is_required = experiment.criteria.named_outputs == "required"
        if not (is_required or golden or any(folder.is_dir() for folder in folders)):
            return None
        from benchplan._formats.outputs.comparing import summarize_named

        return summarize_named(experiment, results, self._goldens, control, own, varied)

    def _with_result_npy(
        self, named: OutputSummary | None, own: bool, control: Path | None
    ) -> OutputSummary | None:
        criteria, references = self._experiment.criteria, dict[Against, Path | None]()
        if own and criteria.golden_outputs:
            references["golden"] = self._goldens.get("outputs")
        is_wanted = named is None or criteria.precision != "untested"
        if control and self._experiment.compares_control_outputs and is_wanted:
            references["control"] = control / OUTPUT_FILE
        if not references:
            return named
        from benchplan._formats.outputs.comparing import add_result_npy

        summary, path = named or OutputSummary(), self.latest["treatment"] / OUTPUT_FILE
        for against, reference in references.items():
            may_be_new = against == "control" and self._experiment.against_commit
            add_result_npy(summary, path, against, reference, criteria.precision, may_be_new)
        return summary

    def _unjudged(self, results: Path, named: OutputSummary | None) -> list[str]:
        """Returns a message for each file that its author may believe to be judged."""
        criteria, messages = self._experiment.criteria, []
        by_control = self._experiment.compares_control_outputs and named is None
        is_heeded = criteria.golden_outputs or criteria.excuses_result_npy or by_control
        if not is_heeded and (results / OUTPUT_FILE).exists():
            messages.append(
                f"{OUTPUT_FILE} is not judged; set `precision` to high, low or untested"
            )
        if named is None:
            return messages
        from benchplan._formats.outputs.arrays import SUFFIXES, files_in, is_array_file

        remedy = f"write it as {' or '.join(SUFFIXES)} or elsewhere, or set `outputs: no`"
        others = [file for file in files_in(results / OUTPUTS_FOLDER) if not is_array_file(file)]
        return messages + [f"{OUTPUTS_FOLDER}/{file} is not judged; {remedy}" for file in others]
