"""The options: keys of a suite, a workload or a platform override, under one precedence rule."""

from __future__ import annotations

from typing import Any

from benchplan._documents.kinds import (
    TEXT,
    VARIABLE,
    Block,
    Ignored,
    Key,
    ListOf,
    MappingOf,
    Scalar,
    Shorthand,
)
from benchplan._environments.providers import PROVIDERS
from benchplan._plan import reading, series_rules, values
from benchplan._plan.axes import Exclusion, Matrix
from benchplan._plan.placeholders import AT_LOAD, AT_RUN, IN_WHEELS
from benchplan._plan.plaidml import DEFAULT_FORMAT
from benchplan._plan.series_rules import OUTPUTS
from benchplan._plan.values import BOOLEAN, Template, choice, integer, number

_MAX_LAUNCHES = 1_000_000
_WEEK_MINUTES = 7 * 24 * 60
# Like the options of VERDICT, each decides what fails.
_OTHER_GATES = ("control", "direction", "format", "launch_statistic", "metrics")


class _Variable(Scalar):
    """Refuses an option that was indented into `env`, where it would gate nothing."""

    def __init__(self) -> None:
        super().__init__(VARIABLE.description, self._parse, VARIABLE.schema())

    def _parse(self, name: str) -> Any:
        if name in VERDICT or name in _OTHER_GATES:
            raise ValueError("that is an option; indent it less, or write it in capitals")
        return VARIABLE.parse(name)


_ARGUMENT = Template(AT_LOAD + AT_RUN)
ARGUMENTS = ListOf(_ARGUMENT, "a list of text")
ENV = MappingOf(_Variable(), _ARGUMENT, "a mapping of variables")
_WHEELS = ListOf(Template(IN_WHEELS, values.WORD), "a list of file names")
_LIBRARIES = ListOf(values.PATH_OR_LABEL, "a list of paths or labels", unique=True)
_BETTER = choice(("higher", "lower"))
_DIRECTION = Shorthand(
    Scalar(_BETTER.description, lambda text: {"*": _BETTER.parse(text)}, _BETTER.schema()),
    MappingOf(values.WORD, _BETTER, "higher, lower, or a mapping of patterns to those"),
    "higher, lower, or a mapping of patterns to those",
)


CONTROL = Block(
    "a control",
    {
        "package": Key(values.PACKAGE, "The archive or wheel that holds the control's wheels."),
        "runner": Key(values.WORD, "Replaces the treatment's runner."),
        "prepend_args": Key(ARGUMENTS, "Replaces the option of this name."),
        "args": Key(ARGUMENTS, "Replaces the option of this name."),
        "append_args": Key(ARGUMENTS, "Replaces the option of this name."),
        "env": Key(ENV, "Merged over the treatment's variables."),
        "wheels": Key(_WHEELS, "Replaces the treatment's wheels."),
        "libraries": Key(_LIBRARIES, "Replaces the treatment's libraries."),
        "compare_outputs": Key(BOOLEAN, "Also hold the outputs against the control's.", "no"),
    },
)

MATRIX = {
    "matrix": Key(Matrix(), "One case for each combination. Each axis is a placeholder."),
    "matrix_exclude": Key(
        ListOf(Exclusion(), "a list of mappings"), "Partial combinations that have no case."
    ),
}

COMMAND = {
    "runner": Key(
        values.WORD,
        "Required. A program on the environment's PATH, a path from `cwd`, or a Bazel label.",
    ),
    "prepend_args": Key(ARGUMENTS, "Arguments before `args`."),
    "args": Key(ARGUMENTS, "Arguments. For a workload from `scripts`, `{script}` by default."),
    "append_args": Key(ARGUMENTS, "Arguments after `args`."),
    "cwd": Key(values.PATH, "The working folder.", "."),
    "env": Key(ENV, "Variables to set, over the platform's."),
    "pass_env": Key(
        ListOf(VARIABLE, "a list of variable names", unique=True),
        "Host variables that reach the workload. Their values are redacted in what is written.",
        target="pass_env",
    ),
    "data": Key(
        ListOf(Template(AT_LOAD, values.PATH_OR_LABEL), "a list of paths, globs or labels"),
        "Files and folders that the workload reads.",
    ),
    **{
        name: Key(values.WORKER_PATH if provider.on_worker else values.PATH, provider.summary)
        for name, provider in PROVIDERS.items()
    },
    "python": Key(
        ListOf(values.PYTHON, "a list of versions", unique=True),
        "One case for each, with that Python. It needs `requirements` or `conda_env`.",
    ),
    "extras": Key(
        ListOf(values.EXTRA, "a list of names", unique=True),
        "Extras to install of the uv project in `requirements`, such as its CUDA build.",
    ),
    "wheels": Key(_WHEELS, "Wheels of the package under test, installed in this order."),
    "libraries": Key(_LIBRARIES, "Shared libraries, or folders of them, for the loader's path."),
    "timeout": Key(number(_WEEK_MINUTES, zero=False), "Minutes.", "20", "timeout_minutes"),
    "retry": Key(integer(0, 100), "Further attempts after a failure.", "0", "retry"),
    "shards": Key(
        integer(1, values.MAX_SHARDS),
        "Above 1, each shard gets `--shard I --shard-count N`, from 0.",
        "1",
        "shards",
    ),
    "device_count": Key(
        integer(1, 1024), "Devices to lease on a GPU platform.", "1", "device_count"
    ),
}

READING = {
    "format": Key(reading.FORMAT, "How results are read.", DEFAULT_FORMAT),
    "pattern": Key(
        reading.PATTERN,
        "For the format `regex`. It has the group `value`, and perhaps `name` and `unit`.",
        target="reading.pattern",
    ),
    "columns": Key(
        reading.COLUMNS,
        "For the format `csv`: the columns that are `params`, and the `values` with their units.",
        target="reading.columns",
    ),
    "result_files": Key(
        ListOf(Template(AT_LOAD + AT_RUN, values.WORD), "a list of globs"),
        "Files to read, from `cwd`. By default the output or, for file formats, `{results}`.",
    ),
    "marker": Key(
        TEXT,
        "What precedes an `observer` record, in place of the two standard markers.",
        target="reading.marker",
    ),
    "profiler_row": Key(
        Template(AT_LOAD), "The profiler row to take. By default, the known operator's."
    ),
    "profiler_time": Key(
        choice(("auto", "device", "cpu")),
        "The profiler column to take; `auto` is device time where the table has it. On a GPU "
        "platform the default is `device`.",
        "auto",
        "reading.profiler_time",
    ),
    "statistics": Key(
        ListOf(values.STATISTIC, "a list of mean, stdev, MAD, cv, p0 to p100", unique=True),
        "Replaces the standard summary statistics.",
        target="reading.statistics",
    ),
    "metrics": Key(
        ListOf(values.WORD, "a list of patterns"),
        "The names of the series to judge, with `*` and `?`. One that starts with `!` leaves "
        "series out. By default all; for the format `plaidml`, `execution_duration`.",
    ),
    "direction": Key(
        _DIRECTION, "Which way is better, by series name.", target="reading.direction"
    ),
}

SAMPLING = {
    "warmup": Key(
        integer(0, _MAX_LAUNCHES), "Launches of each side to throw away.", "0", "sampling.warmup"
    ),
    "repeat": Key(
        integer(1, _MAX_LAUNCHES), "Measured launches, without a control.", "1", "sampling.repeat"
    ),
    "min_samples": Key(
        integer(0, _MAX_LAUNCHES),
        "Launch until each series has this many values, and keep the last so many.",
        "0",
        "sampling.min_samples",
    ),
    "cooldown": Key(number(3600, zero=True), "Seconds between launches.", "0", "sampling.cooldown"),
    "evict_caches": Key(
        BOOLEAN, "Evict the CPU's caches before each launch.", "no", "sampling.evict_caches"
    ),
    "pin_cpus": Key(
        Shorthand(values.PIN, ListOf(values.CPU, "", unique=True), values.PIN.description),
        "Pin the workload to these CPUs; `yes` picks one that is allowed.",
        "no",
        "sampling.pin_cpus",
    ),
    "control": Key(
        Shorthand(values.CONTROL, CONTROL, values.CONTROL.description),
        "A second build to time against, in place of a stored baseline.",
        "no",
    ),
    "max_pairs": Key(
        integer(1, _MAX_LAUNCHES),
        "The most pairs of launches against a control. By default 400, and more where the case's "
        "share of `run_false_alarm_rate` is under 0.1%.",
        target="sampling.max_pairs",
    ),
    "turns": Key(
        BOOLEAN,
        "With `bench`, Google Benchmark, pytest-benchmark and Triton, both sides are alive at once "
        "and take turns. `no` launches them one after the other, for a model that does not fit "
        "twice, and leaves a tool its own timing.",
        "yes",
        "sampling.turns",
    ),
    "fresh_caches": Key(
        BOOLEAN,
        "Give each launch empty caches for compiled and autotuned kernels.",
        "no",
        "sampling.fresh_caches",
    ),
    "layout": Key(
        choice(("aligned", "shipped")),
        "`aligned` builds C and C++ so that code which only moved is not slower, and shifts data "
        "between launches. `shipped` leaves both as they are.",
        "aligned",
        "sampling.layout",
    ),
    "launch_statistic": Key(
        values.LEVEL,
        "What stands for one launch's samples. `benchplan calibrate` recommends one.",
        "p50",
        "criteria.launch_statistic",
    ),
}

VERDICT = {
    "compare": Key(values.COMPARE, "Judge timing and outputs, neither, or only one.", "yes"),
    "outputs": Key(
        OUTPUTS,
        "Judge the named outputs in `{results}/outputs`, of which there must be some. A mapping "
        "overrides their tolerances. By default, those that are there are judged.",
    ),
    "golden_outputs": Key(
        Template(AT_LOAD, values.LABEL),
        "A Bazel target with the goldens of the named outputs, in place of the goldens' folder.",
    ),
    "precision": Key(
        choice(("high", "low", "untested")),
        "How near result.npy must be to the golden. By default `high` for the format `plaidml` "
        "without `outputs`, and else `untested`.",
    ),
    "perf_threshold": Key(
        values.Threshold(),
        "The lowest passing ratio of stored to current duration, for the format `plaidml` "
        "without `tolerance`.",
        "0.8",
    ),
    "tolerance": Key(
        series_rules.TOLERANCE,
        "Fail when slower than the reference by more than this. By default 5%, except where "
        "`perf_threshold` judges.",
    ),
    "limits": Key(series_rules.LIMITS, "Absolute bounds on series, which need no reference."),
    "quarantine": Key(
        series_rules.QUARANTINE, "Measure the case, or some series, but never fail by it.", "no"
    ),
    "false_alarm_rate": Key(
        number(0.5, zero=False, percent=True),
        "The most that an unchanged case may fail against its control. By default, its share of "
        "`run_false_alarm_rate`.",
        target="criteria.false_alarm_rate",
    ),
    "inconclusive": Key(
        choice(("pass", "fail")),
        "What it means when the pairs run out before a verdict.",
        "fail",
        "criteria.inconclusive",
    ),
    "expected": Key(
        TEXT, "An exception that contains this text gives SKIP.", target="criteria.expected"
    ),
    "skip": Key(BOOLEAN, "Run, but turn a failure or error into SKIP.", "no", "criteria.skip"),
    "correct": Key(BOOLEAN, "With `no`, wrong outputs give SKIP.", "yes", "criteria.correct"),
    "soft_fail": Key(
        BOOLEAN, "Report a failure, but do not fail the build.", "no", "criteria.soft_fail"
    ),
    "explain": Key(
        values.EXPLAIN,
        "Profile both sides of a red result, for at most so many minutes. `yes` means 2.",
        "no",
        "explain_minutes",
    ),
    "models": Key(
        ListOf(Template(AT_LOAD, values.WORD), "a list of names", unique=True),
        "The rows of an accuracy table that must pass. By default, the workload's name.",
    ),
    "accuracy_device": Key(
        TEXT,
        "The `dev` of those rows. Needed when the table has several.",
    ),
    "expected_status": Key(values.PATH, "A file of known accuracy failures."),
    "expected_column": Key(TEXT, "Its column to use, if it has one for each dtype."),
}

OPTIONS = {**MATRIX, **COMMAND, **READING, **SAMPLING, **VERDICT}
IGNORED = Key(Ignored(), "Accepted for PlaidML's plans; it has no effect.")
IGNORED_OPTIONS = dict.fromkeys(("eventlog", "examples"), IGNORED)
