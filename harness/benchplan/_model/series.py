"""What every format is read into: series of numbers, and pass-or-fail checks."""

from __future__ import annotations

from msgspec import Struct

from benchplan._model.codec import Finite

# A report gives these two series, in seconds, as its headline figures.
EXECUTION, COMPILE = "execution_duration", "compile_duration"
# The parameter of a model's row that names its device.
DEVICE = "dev"
# The statuses of a workload's own check.
PASSED, FAILED = "pass", "fail"
# Squares of larger numbers overflow.
MAX_MAGNITUDE = 1e150
# With these, reading takes under 300 MB of heap, and the report can still be read back.
MAX_SAMPLES = 1_000_000
MAX_SERIES = 50_000
MAX_TEXT = 16_000_000


def title_of(name: str, params: dict[str, str]) -> str:
    details = ", ".join(f"{key}={value}" for key, value in params.items())
    return f"{name} [{details}]" if details else name


class Series(Struct):
    """Measurements of one thing, identified by `name` and `params`.

    Attributes:
        values: Raw samples in arrival order, in the source's `unit`.
        summary: Statistics of `values`, or the source's own when it gave no samples.
        num_runs: How many samples `summary` stands on.
        info: Text, for a series that has no numbers.
        problem: Why the source's value is unusable (blank, NaN, an error); empty if it is fine.
        per_launch: How many of `values` each measured launch gave, once launches are pooled.
        variants: Where a source can give the quantity under several keys, the samples under each
            that it used, best first. `values` are those of the best.
        better: `lower` or `higher`, where the source says which; else empty.
        aside: It is shown, and judged only if `metrics` gives its very name.
        in_turns: Each of `values` was taken next to the other side's value at the same place.
        restates: The name of a time that says the same, as long as `work` does not change.
        work: For such a rate, what one iteration does.
        best: For a time or a rate without a control, its best measurement, if it had several.
        spread: How much those differ: the range of their middle half, as a share of their median.
        stall_factor: Its mean call over its typical call, where the runner timed the calls; else 0.
            It is 1 unless the function itself was seen to stall now and then.
        proof: For a script's own `bench.time`, the `arguments` of calls whose results were checked,
            or `none`. Else empty.
        share: For the host's time in a call on a GPU, that time over the call's; else 0.
    """

    name: str
    params: dict[str, str] = {}
    unit: str = ""
    values: list[Finite] = []
    summary: dict[str, Finite | None] = {}
    num_runs: int = 0
    info: str = ""
    problem: str = ""
    per_launch: list[int] = []
    variants: dict[str, list[Finite]] = {}
    better: str = ""
    aside: bool = False
    in_turns: bool = False
    restates: str = ""
    work: Finite = 0.0
    best: Finite | None = None
    spread: Finite = 0.0
    stall_factor: Finite = 0.0
    proof: str = ""
    share: Finite = 0.0

    @property
    def title(self) -> str:
        return title_of(self.name, self.params)

    @property
    def typical(self) -> float | None:
        """The one number that stands for the series: its median, else its mean."""
        median = self.summary.get("p50")
        return self.summary.get("mean") if median is None else median

    @property
    def is_text(self) -> bool:
        return not (self.values or self.summary or self.problem)


class Check(Struct):
    """A workload's own pass or fail, or one row of an accuracy table.

    Attributes:
        status: PASSED or FAILED; in an accuracy table, the source's own word.
        detail: What the workload says of it, such as why it failed.
    """

    name: str
    status: str
    params: dict[str, str] = {}
    detail: str = ""

    @property
    def passed(self) -> bool:
        return self.status == PASSED

    @property
    def title(self) -> str:
        return title_of(self.name, self.params)


class Measurements(Struct):
    """All that was read from one launch or one file.

    Attributes:
        exception: What the workload reported in place of results.
    """

    series: list[Series] = []
    checks: list[Check] = []
    exception: str | None = None
