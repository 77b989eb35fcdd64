"""A case, fully resolved: what the plan says. Nothing rewrites it after loading.

Its annotations are not postponed, as each test would have to compile them to decode its case.
"""

from typing import Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from benchplan._gate.budget import (
    DEFAULT_FALSE_ALARM_RATE,
    DEFAULT_MAX_PAIRS,
    DEFAULT_TOLERANCE,
    pair_budget,
)
from benchplan._model.case_id import CaseId
from benchplan._model.obligations import Obligation
from benchplan._model.outputs import Closeness, Demand
from benchplan._model.own_series import OWN_UNITS
from benchplan._model.rules import Limit, Quarantine, Waiver
from benchplan._model.statistics import MEDIAN

DEFAULT_VERSION = "0.0.0.dev0"
EVERY_MODEL = "*"
# What each `layout` adds to the flags of C and C++. When a function and each of its loops start a
# cache line, no edit elsewhere moves a loop within its lines. GCC and Clang both know these.
LAYOUT_FLAGS = {"aligned": ["-falign-functions=64", "-falign-loops=64"], "shipped": []}

_Procedure = TypeVar("_Procedure", bound="Procedure")

# Google Benchmark's flags, our plugin for pytest, or our wrapper of Triton's `do_bench`.
Driver = Literal["", "flags", "pytest", "do_bench"]


class Build(Struct, frozen=True):
    """What one side of a case launches.

    Attributes:
        runner: A program name, a path from `cwd`, or a Bazel label.
        args: `str.format` templates in which only `{results}` and `{device}` are still unfilled,
            so literal braces are doubled. Shard flags are not included.
        env: Values are templates like `args`.
        wheels: File names, in install order, in which only `{version}` is still unfilled.
        libraries: Shared libraries, or folders of them, as workspace paths or labels.
        package: Label of the package that holds the wheels; empty for the one under test.
    """

    runner: str
    args: list[str] = []
    env: dict[str, str] = {}
    wheels: list[str] = []
    libraries: list[str] = []
    package: str = ""


class Environment(Struct, frozen=True, order=True):
    """The packages that a workload runs on.

    Attributes:
        provider: The name of a `Provider`, which is also the plan's option.
        file: The workspace path of what the provider reads.
        python: The version that replaces the file's own; empty for none.
        extras: Those of a uv project.
    """

    provider: str
    file: str
    python: str = ""
    extras: tuple[str, ...] = ()


class Platform(Struct, frozen=True):
    """Where a case runs.

    Attributes:
        processor: What its variant is built for, as Linux names it; empty if that is not known.
        gpu: Its cases lease a device.
        accelerator: The maker of that device, or `none`; empty if the plan does not say.
        device_variable: The variable that selects its devices; empty to work it out.
        setup: A shell script and its arguments, sourced before the workload; empty for none.
        flops: GFLOP/s from `gpu_flops`, or None.
        variables: What a workload gets where no host setting replaces it.
        host_settings: The name of a host setting, to the variable that it sets. Later ones win.
    """

    name: str
    variant: str = ""
    system: str = "Linux"
    gpu: bool = False
    devices: list[str] = []
    device_variable: str = ""
    pool: str = ""
    exec_properties: dict[str, str] = {}
    salt: str = ""
    setup: list[str] = []
    flops: float | None = None
    variables: dict[str, str] = {}
    host_settings: dict[str, str] = {}
    accelerator: str = ""
    processor: str = ""

    @property
    def is_linux(self) -> bool:
        return self.system == "Linux"


class Columns(Struct, frozen=True):
    """The headings of a plain table.

    Attributes:
        params: Those that say what a row measures.
        values: Those of measurements, each with its unit.
        ignore: Those that may differ between samples of one thing.
    """

    params: list[str] = []
    values: dict[str, str] = {}
    ignore: list[str] = []


class Reading(Struct, frozen=True):
    """How a launch's output becomes series and checks.

    Attributes:
        format: The name of a `Format`, or the workspace path of a user's; empty to detect it.
        files: Glob templates, like `Build.args`, naming the files to read, relative to `cwd`.
            Empty means the workload's output or, for formats that are files, `{results}`.
        marker: What precedes an observer record; empty for the two standard markers.
        profiler_row: The profiler row to take; empty to use the table of known operators.
        profiler_time: `device`, `cpu`, or `auto` (device where the table has it).
        statistics: Summary statistics to compute; empty for the standard ones.
        metrics: Name patterns (fnmatch) of the series that are judged; empty for all.
        direction: Name pattern to `higher` or `lower`, whichever is better.
        pattern: The regular expression that finds measurements in lines.
        workspace: Where a user's format is, if that is not the current folder.
    """

    format: str = ""
    files: list[str] = []
    marker: str = ""
    profiler_row: str = ""
    profiler_time: str = "auto"
    statistics: list[str] = []
    metrics: list[str] = []
    direction: dict[str, str] = {}
    pattern: str = ""
    columns: Columns | None = None
    workspace: str = ""


class Sampling(Struct, frozen=True):
    """How often and how a workload is launched within one attempt.

    Attributes:
        warmup: Launches of each side that come first, and are not timed.
        repeat: Measured launches, when there is no control.
        min_samples: Launch until each series has this many values, and keep the last so many.
        cooldown: Seconds between launches.
        pin_cpus: CPU numbers, or `["auto"]` for one allowed CPU; empty for no pinning.
        conversing: The workload speaks the bench protocol.
        driver: What makes it take turns, if it is the suite of another tool.
        turns: Where it does, both sides are alive at once and take turns.
        only_metrics: `metrics` holds whole titles, and even the first pair times no others.
        fresh_caches: Each launch gets empty caches for compiled and autotuned kernels.
        layout: A key of LAYOUT_FLAGS. With `aligned`, data is shifted between launches too.
    """

    warmup: int = 0
    repeat: int = 1
    min_samples: int = 0
    cooldown: float = 0.0
    evict_caches: bool = False
    pin_cpus: list[str] = []
    max_pairs: int = DEFAULT_MAX_PAIRS
    conversing: bool = False
    turns: bool = True
    fresh_caches: bool = False
    only_metrics: bool = False
    layout: str = "aligned"
    driver: Driver = ""

    @property
    def copts(self) -> list[str]:
        return LAYOUT_FLAGS[self.layout]


class Accuracy(Struct, frozen=True):
    """Which rows of a table of models must pass.

    Attributes:
        models: Exact model names, or EVERY_MODEL.
        device: The exact `dev` value; empty accepts a table with a single device.
        expected_status: Workspace path of a file of known failures; empty for none.
        column: Its column to use, for files with one column per dtype.
    """

    models: list[str]
    device: str = ""
    expected_status: str = ""
    column: str = ""


class Criteria(Struct, frozen=True):
    """What a result must satisfy.

    Attributes:
        timing: Judge timing (`compare` is yes or `timing`).
        outputs: Judge outputs and accuracy rows (`compare` is yes or `outputs`).
        precision: `high`, `low` or `untested`.
        tolerance: The slowdown that passes against a control.
        stored_tolerance: The same against a stored reference.
        tolerances: Patterns of the series that have another than those two.
        inconclusive: `pass` or `fail`.
        control_outputs: Also hold the outputs against the control's.
        excuses_result_npy: The plan says that a result.npy need not be judged.
        closeness: What `outputs` allows, by pattern. Each pattern is in `output_patterns`.
        golden_label: The Bazel target that holds golden named outputs; empty for none.
        timing_optional: Only a comparison of commits asks for `timing`, so there may be none.
        results_optional: A launch that exits 0 need not report anything.
        measures_again: A stored baseline has several launches, and one slow launch does not fail.
        patterns: Those of series, from every option that gives any.
        baseline_platform: Whose goldens give outputs and efficiency; empty for the case's own.
        launch_statistic: What stands for one launch's samples.
        shares_run_rate: The plan leaves its `false_alarm_rate` to us.
        budget_follows_rate: The same for `max_pairs`.
    """

    timing: bool = True
    outputs: bool = True
    precision: str = "high"
    tolerance: float = DEFAULT_TOLERANCE
    stored_tolerance: float = DEFAULT_TOLERANCE
    tolerances: dict[str, float] = {}
    limits: list[Limit] = []
    quarantine: Quarantine | None = None
    false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE
    inconclusive: str = "fail"
    control_outputs: bool = False
    named_outputs: Demand = "optional"
    excuses_result_npy: bool = False
    closeness: dict[str, Closeness] = {}
    output_patterns: list[Obligation] = []
    golden_label: str = ""
    timing_optional: bool = False
    results_optional: bool = False
    measures_again: bool = True
    patterns: list[Obligation] = []
    expected: str = ""
    skip: bool = False
    correct: bool = True
    soft_fail: bool = False
    baseline_platform: str = ""
    baseline_flops: float | None = None
    launch_statistic: str = MEDIAN
    shares_run_rate: bool = True
    budget_follows_rate: bool = True

    @property
    def golden_outputs(self) -> bool:
        return self.outputs and self.precision != "untested"

    @property
    def needs_series(self) -> bool:
        return self.timing and not self.timing_optional

    @property
    def has_named_outputs(self) -> bool:
        return self.named_outputs != "ignored"


class Procedure(Struct, frozen=True, kw_only=True):
    """How a workload is launched, read and judged.

    A `Case` has the plan's, and an `Experiment` the one in force.

    Attributes:
        explain_minutes: How long a red result may be profiled; 0 for not at all.
        accuracy: None unless its format is a table of models.
        waivers: Those that name its case, whether or not they still hold.
    """

    timeout_minutes: float = 20.0
    explain_minutes: float = 0.0
    retry: int = 0
    reading: Reading = Reading()
    sampling: Sampling = Sampling()
    accuracy: Accuracy | None = None
    criteria: Criteria = Criteria()
    waivers: list[Waiver] = []

    @property
    def has_control(self) -> bool:
        raise NotImplementedError

    @property
    def paired(self) -> bool:
        """Whether it is timed against a control."""
        return self.has_control and self.criteria.timing

    @property
    def longest_seconds(self) -> float:
        """What all its launches may take together."""
        return 60 * (self.timeout_minutes * (self.retry + 1) + self.explain_minutes)

    @property
    def own_series(self) -> list[str]:
        """Those of the runner's own series that the plan names."""
        named = [*self.reading.metrics, *(limit.pattern for limit in self.criteria.limits)]
        return [name for name in OWN_UNITS if name in named]

    @property
    def compares_control_outputs(self) -> bool:
        return self.has_control and self.criteria.control_outputs

    @property
    def judges_named_outputs(self) -> bool:
        criteria = self.criteria
        return criteria.has_named_outputs and (criteria.outputs or self.compares_control_outputs)

    @property
    def needs_control_outputs(self) -> bool:
        """The control's are the reference for named outputs that have no other."""
        return self.compares_control_outputs or (self.has_control and self.judges_named_outputs)

    def sharing(self: _Procedure, false_alarm_rate: float) -> _Procedure:
        """Returns it with its share of the run's rate, and the pairs that this takes.

        One that has no control stays as it is, and so stays cached when the share changes.
        """
        if not self.paired:
            return self
        criteria, sampling = self.criteria, self.sampling
        if criteria.shares_run_rate:
            criteria = replace(criteria, false_alarm_rate=false_alarm_rate)
        if criteria.budget_follows_rate:
            sampling = replace(sampling, max_pairs=pair_budget(criteria.false_alarm_rate))
        return replace(self, criteria=criteria, sampling=sampling)


class Case(Procedure, frozen=True):
    """One suite, workload, platform and set of parameters, as the plan has it.

    Attributes:
        label: The name of its `py_test`, such as `infer/resnet50/cpu/bs32`.
        data: Workspace paths, globs or labels.
        pass_env: Names of host variables that reach the workload.
        device_count: Devices to lease, on a GPU platform.
        absent_data: Those of `data` that matched nothing when the plan was read.
    """

    id: CaseId
    platform: Platform
    label: str
    treatment: Build
    control: Build | None = None
    pipelines: list[str] = []
    cwd: str = "."
    data: list[str] = []
    environment: Environment | None = None
    pass_env: list[str] = []
    shards: int = 1
    device_count: int = 1
    absent_data: list[str] = []

    @property
    def has_control(self) -> bool:
        return self.control is not None

    @property
    def flags(self) -> list[str]:
        """The flags that choose it among the cases of its name."""
        beside_other_sizes = self.label.startswith(f"{self.id.group_label}/bs0")
        return ["--batch-size", "0", *self.id.flags] if beside_other_sizes else self.id.flags

    @property
    def runs_by_default(self) -> bool:
        return self.platform.is_linux and not self.platform.gpu
