"""A case, its sides, and why they are run: all that the runner and the judges are given."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from benchplan._model.case import Case, Procedure
from benchplan._model.matching import NOT, matches, selected
from benchplan._model.obligations import CORRECTNESS, LAUNCH, NAMED_OUTPUTS, TIMING, Obligation
from benchplan._model.observation import Observation, SideName
from benchplan._model.own_series import DEVICE_ENERGY, DEVICE_MEMORY, OWN_UNITS, own_series
from benchplan._model.rules import Waiver
from benchplan._model.series import Series
from benchplan._model.side import Side

Purpose = Literal["plan", "compare", "bisect", "calibrate"]
# Kinds of finding: the other commit's side cannot run, and no side of that commit could.
NO_CONTROL, NEW_CASE = "no_control", "new_case"
# A launch is held to the tolerance of its whole call, up to this. Behind a long kernel, 5% of a
# launch is a fraction of a microsecond, which is noise and delays nothing.
_HIDDEN_HOST_TOLERANCE = 0.25


class Experiment(Procedure, frozen=True):
    """Its procedure is the case's, but for what its purpose changes.

    Attributes:
        control_metrics: The `metrics` of the plan that the control is from, if that is another.
        identical: The runner found both sides to be one build, so nothing is timed.
        new_because: Why the other commit gives no control. The treatment then stands in for it.
    """

    case: Case
    treatment: Side
    control: Side | None = None
    purpose: Purpose = "plan"
    control_metrics: list[str] | None = None
    identical: bool = False
    new_because: str = ""

    @classmethod
    def of(cls, case: Case) -> Experiment:
        """Returns the one that the plan asks for. Its sides' files are yet to be found."""
        procedure = {name: getattr(case, name) for name in Procedure.__struct_fields__}
        control = Side.of(case, case.control) if case.control else None
        return cls(case, Side.of(case, case.treatment), control, **procedure)

    @property
    def sides(self) -> dict[SideName, Side]:
        sides: dict[SideName, Side] = {"treatment": self.treatment}
        return {**sides, "control": self.control} if self.control else sides

    @property
    def against_commit(self) -> bool:
        """Whether its control is another commit's side, in place of the plan's own control."""
        return self.purpose in ("compare", "bisect")

    @property
    def has_control(self) -> bool:
        return self.control is not None

    @property
    def paired(self) -> bool:
        return super().paired and not self.identical

    @property
    def takes_turns(self) -> bool:
        if DEVICE_MEMORY in self.own_series or DEVICE_ENERGY in self.own_series:
            return False  # A card cannot tell two live sides apart.
        return self.paired and self.can_take_turns

    @property
    def can_take_turns(self) -> bool:
        if self.sampling.conversing or not self.sampling.turns:
            return self.sampling.turns
        is_apart = self.control is not None and self.control.root != self.treatment.root
        own_files = is_apart or all(name.startswith("{results}") for name in self.reading.files)
        # The runner's own series are those of a whole launch, which turns cut short.
        return bool(self.sampling.driver) and own_files and not self.own_series

    @property
    def is_adapted(self) -> bool:
        """Whether an adapter in `bench` speaks the protocol for the workload's tool."""
        return self.sampling.driver in ("pytest", "do_bench")

    @property
    def converses(self) -> bool:
        return self.sampling.conversing or self.is_adapted

    @property
    def is_quarantined(self) -> bool:
        """Whether the whole case is."""
        quarantine = self.criteria.quarantine
        return quarantine is not None and not quarantine.ended and not quarantine.metrics

    @property
    def quarantined_metrics(self) -> list[str]:
        quarantine = self.criteria.quarantine
        return quarantine.metrics if quarantine and not quarantine.ended else []

    def series_in(self, observation: Observation) -> list[Series]:
        """Returns the workload's series and, if it ran to its end, those of `own_series`."""
        given = observation.measured.series
        unreadable = observation.problem and not observation.empty
        if not (names := self.own_series) or not observation.completed or unreadable:
            return given
        taken = {series.name for series in given}
        return [*given, *own_series(observation.launch, [n for n in names if n not in taken])]

    def judged(self, series: Iterable[Series]) -> list[Series]:
        """Returns those that can fail against the reference."""
        left_out = [NOT + pattern for pattern in self.quarantined_metrics]
        return selected(series, [*self.reading.metrics, *left_out])

    def tolerance_for(self, series: Series) -> float:
        """Its very name decides, then the first pattern that matches."""
        criteria = self.criteria
        if tolerances := criteria.tolerances:
            for pattern in (series.title, series.name, *tolerances):
                if pattern in tolerances and matches(series, pattern):
                    return tolerances[pattern]
        # PlaidML's lax threshold for stored results is meant for times.
        is_strict = self.control is not None or series.name in OWN_UNITS
        tolerance = criteria.tolerance if is_strict else criteria.stored_tolerance
        return max(tolerance, min(tolerance / (series.share or 1), _HIDDEN_HOST_TOLERANCE))

    def waiver_for(self, series: Series) -> Waiver | None:
        """Returns the one that holds and accepts the most, if that is more than the tolerance."""
        title = series.title
        holding = [waiver for waiver in self.waivers if waiver.holds and title in waiver.up_to]
        widest = max(holding, key=lambda waiver: waiver.up_to[title], default=None)
        return widest if widest and widest.up_to[title] > 1 + self.tolerance_for(series) else None

    @property
    def obligations(self) -> list[Obligation]:
        criteria = self.criteria
        obligations = [LAUNCH, *criteria.patterns]
        if criteria.timing:
            obligations.append(TIMING)
        if criteria.outputs and not criteria.needs_series:
            obligations.append(CORRECTNESS)
        if criteria.golden_outputs:
            obligations.append(Obligation("outputs", "golden"))
        if self.compares_control_outputs:
            obligations.append(Obligation("outputs", "control"))
        if self.judges_named_outputs and criteria.named_outputs == "required":
            obligations += [NAMED_OUTPUTS, *criteria.output_patterns]
        if self.accuracy and (criteria.timing or criteria.outputs):
            obligations += [Obligation("row", model) for model in self.accuracy.models]
        return obligations
