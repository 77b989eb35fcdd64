"""The record of one launch, from which the verdict and every summary are derived."""

from __future__ import annotations

from typing import Literal, Protocol

from msgspec import Struct, field

from benchplan._model.codec import Finite, StoredFormat
from benchplan._model.health import Health
from benchplan._model.outputs import OutputSummary
from benchplan._model.series import Check, Measurements, Series

SideName = Literal["treatment", "control"]
How = Literal["exited", "timeout", "abandoned", "unstarted"]


class Launch(Struct, frozen=True):
    """When a launch ran.

    Attributes:
        index: Its place among the launches of both sides in one attempt, from 0.
        started: Seconds since 1970.
        elapsed: Seconds from its start to its exit.
        turns: The other side was alive beside it.
        peak_memory_bytes: The most resident memory that any one of its processes had.
        peak_memory_is_bound: It may have had less: this is what it was started from.
        health: One for each leased card that can be probed.
        discarded: Why the times of its pair were left out; empty if they were not.
    """

    side: SideName = "treatment"
    index: int = 0
    warmup: bool = False
    started: Finite = 0.0
    elapsed: Finite = 0.0
    turns: bool = False
    peak_memory_bytes: int | None = None
    peak_memory_is_bound: bool = False
    health: list[Health] = []
    discarded: str = ""

    @property
    def is_measured(self) -> bool:
        """Whether its samples are among the report's, and have a place in `per_launch`."""
        return not (self.warmup or self.discarded)

    @property
    def disturbance(self) -> str:
        return next((card.disturbance for card in self.health if card.disturbance), "")


class Ending(Struct, frozen=True):
    """How a launch ended.

    Attributes:
        how: `abandoned` means that it was stopped from outside.
        code: The exit code, negative for a signal.
        said: The end of its output or, if it was `unstarted`, the reason.
        exception: The line of the last exception in its output; empty if none is known.
    """

    how: How = "exited"
    code: int = 0
    said: str = ""
    exception: str = ""

    @property
    def clean(self) -> bool:
        return self.how == "exited" and self.code == 0

    @property
    def cut_short(self) -> bool:
        """Whether the attempt may launch nothing further."""
        return self.how in ("timeout", "abandoned")


class Observation(Struct, frozen=True):
    """One launch of one side.

    Attributes:
        problem: Why nothing could be read; empty if `measured` is what it reported.
        empty: That problem is only that it reported nothing.
        outputs: None where none are there or expected. A comparison with the control belongs to
            whichever launch made it possible.
        unjudged: What to say of each file that looks like an output, and was not judged.
        unsteady: The outputs that differ from its own side's launch before. Only a launch that
            looks into a difference between the sides has these, or `wrong`.
        wrong: The outputs that fail against its own computed references, or the goldens.
    """

    launch: Launch = Launch()
    ending: Ending = Ending()
    measured: Measurements = field(default_factory=Measurements)
    problem: str = ""
    empty: bool = False
    outputs: OutputSummary | None = None
    unjudged: list[str] = []
    unsteady: list[str] = []
    wrong: list[str] = []

    @property
    def side(self) -> SideName:
        return self.launch.side

    @property
    def completed(self) -> bool:
        """Whether it ran to its end, and so should have left its outputs."""
        return self.ending.clean and self.measured.exception is None


class Referee(Protocol):
    def is_broken(self, observation: Observation) -> bool:
        """Whether no further launch of that side could lead to a pass."""

    def wants_more(self, *observations: Observation) -> bool:
        """Takes the next measured launch or, against a control, the next pair of them."""

    def measures_again(self, observations: list[Observation]) -> bool:
        """Whether a case without a control, which has had its launches, would gain by another."""

    def is_open(self, series: Series) -> bool:
        """Whether timing this series again could change the verdict."""

    def looks_changed(self) -> bool:
        """Whether the pairs so far put an undecided series beyond its tolerance."""

    def progress(self) -> str:
        """Returns a line on the launches so far; empty if there is nothing to say."""


class BenchResults(Struct):
    """What the runner itself measured in one launch, over the bench protocol."""

    bench_series: list[Series]
    checks: list[Check] = []


BENCH_RESULTS = StoredFormat(BenchResults)
BENCH_FILE = "bench.json"
# Its name beside the files of a tool that was adapted. No reader of theirs takes this suffix.
TURNS_FILE = "benchplan.turns"
