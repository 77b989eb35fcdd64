"""Resolves what a case's result must satisfy, and refuses what could never be judged."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from benchplan._documents.diagnostics import Diagnostics
from benchplan._documents.kinds import Settings, value_of
from benchplan._formats.format import Format
from benchplan._gate.evidence import fewest_pairs
from benchplan._model.case import Case, Criteria
from benchplan._model.matching import NOT, inclusions, matches
from benchplan._model.obligations import CORRECTNESS, Kind, Obligation
from benchplan._model.own_series import DEVICE_ENERGY, OWN_UNITS
from benchplan._model.series import Series
from benchplan._plan import plaidml
from benchplan._plan.platforms import Cell
from benchplan._plan.series_rules import output_criteria

_EVERY_SERIES = "*"
_ENERGY_IN_BENCH = (
    f"'{DEVICE_ENERGY}' cannot be judged with this format, which makes fewer calls of a slower "
    "kernel; measure a workload that does a fixed amount of work"
)


def resolve_criteria(
    cell: Cell, format: Format, control: Settings | None, const: Settings, given: dict[str, Any]
) -> Criteria:
    """`given` has the fields that options set unchanged."""
    options = cell.options
    compare = value_of(options, "compare", "yes")
    baseline = value_of(const, "efficiency_baseline", "")
    outputs = output_criteria(options, format, _must_match("outputs", cell))
    fields = {**plaidml.criteria_defaults(options), **outputs, **given}
    if precision := value_of(options, "precision"):
        fields["precision"] = precision
    tolerances = _tolerances(options)
    if (tolerance := tolerances.pop(_EVERY_SERIES, None)) is not None:
        fields.update(tolerance=tolerance, stored_tolerance=tolerance)
    return Criteria(
        timing=compare in ("yes", "timing"),
        outputs=compare in ("yes", "outputs"),
        control_outputs=value_of(control or {}, "compare_outputs", False),
        tolerances=tolerances,
        limits=[limit for own in value_of(options, "limits", {}).values() for limit in own],
        quarantine=value_of(options, "quarantine") or None,
        patterns=_patterns(cell),
        shares_run_rate="false_alarm_rate" not in options,
        budget_follows_rate="max_pairs" not in options,
        baseline_platform=baseline,
        baseline_flops=plaidml.flops_of(baseline, const) if baseline else None,
        **fields,
    )


def judged_metrics(cell: Cell, format: Format) -> list[str]:
    """A suite's patterns may be meant for other formats, so they only add to this one's default."""
    patterns: list[str] = value_of(cell.options, "metrics", [])
    usable = [pattern for pattern in patterns if _can_match(pattern, format)]
    wanted = inclusions(usable)
    if len(wanted) < len(usable) and all(name in OWN_UNITS for name in wanted):
        # What is left out must be left out of something.
        return [*(format.default_metrics or [_EVERY_SERIES]), *usable]
    return usable if usable and "metrics" in cell.own else [*format.default_metrics, *usable]


def refuse_idle_options(case: Case, cell: Cell, format: Format, diagnostics: Diagnostics) -> None:
    """Each of these asks for a gate that the case would not have."""
    options, criteria = cell.options, case.criteria

    def refuse(option: str, message: str) -> None:
        diagnostics.error(options[option].line, message)

    has_use = case.paired or case.compares_control_outputs or _expects_named_outputs(case, format)
    if case.control and not has_use:
        compare = options["compare"]
        refuse(
            "control",
            f"a control times nothing under 'compare: {compare.value}' (line {compare.line}); "
            "judge timing, add 'outputs: yes' if it is their reference, or add 'control: no' there",
        )
    if case.control and case.control.package and not case.control.wheels:
        refuse("control", "the control has a 'package', and no 'wheels' to take from it; name them")
    if criteria.outputs and not criteria.timing and not _can_judge_correctness(case, format):
        refuse("compare", CORRECTNESS.unmet)
    if criteria.named_outputs == "required" and not case.judges_named_outputs:
        problem = f"no output is judged under 'compare: {options['compare'].value}'"
        refuse("compare", f"{problem}; add 'outputs: no' here")
    if "perf_threshold" in cell.own and case.reading.format != plaidml.DEFAULT_FORMAT:
        refuse("perf_threshold", "only the format plaidml has a 'perf_threshold'; use 'tolerance'")
    if case.sampling.conversing and DEVICE_ENERGY in case.own_series:
        refuse("format", _ENERGY_IN_BENCH)
    for pattern in criteria.patterns:
        if pattern.required and not _can_match(pattern.subject, format):
            names = " and ".join(format.series_names)
            refuse(
                pattern.kind, f"{pattern.unmet} (the format {case.reading.format} gives {names})"
            )


def refuse_too_few_pairs(case: Case, cell: Cell, diagnostics: Diagnostics) -> None:
    """`case` has its share of the run's false-alarm rate."""
    if case.paired and value_of(cell.options, "max_pairs"):
        needed = fewest_pairs(case.criteria.false_alarm_rate)
        if case.sampling.max_pairs < needed:
            message = f"so few pairs cannot prove a slowdown; make 'max_pairs' {needed} or more"
            diagnostics.error(cell.options["max_pairs"].line, message)


def _patterns(cell: Cell) -> list[Obligation]:
    return [
        Obligation(option, pattern, required=_must_match(option, cell))
        for option, patterns in _patterns_by_option(cell.options).items()
        for pattern in patterns
        # It cannot be misspelt, and `direction: higher` stands for it.
        if pattern != _EVERY_SERIES or option == "limits"
    ]


def _must_match(option: str, cell: Cell) -> bool:
    """A pattern that other cases or shards share may rightly match nothing here."""
    return option in cell.own and value_of(cell.options, "shards", 1) == 1


def _patterns_by_option(options: Settings) -> dict[Kind, Iterable[str]]:
    quarantine = value_of(options, "quarantine")
    return {
        "metrics": value_of(options, "metrics", ()),
        "direction": value_of(options, "direction", ()),
        "tolerance": _tolerances(options),
        "limits": value_of(options, "limits", ()),
        "quarantine": quarantine.metrics if quarantine and not quarantine.ended else (),
    }


def _tolerances(options: Settings) -> dict[str, float]:
    given = value_of(options, "tolerance", {})
    return dict(given) if isinstance(given, dict) else {_EVERY_SERIES: given}


def _can_match(pattern: str, format: Format) -> bool:
    names = format.series_names
    if not names or pattern in OWN_UNITS:
        return True
    return any(matches(Series(name), pattern.removeprefix(NOT)) for name in names)


def _expects_named_outputs(case: Case, format: Format) -> bool:
    """Any other case judges those that it happens to write, but its plan promises none."""
    is_promised = case.criteria.named_outputs == "required" or format.conversing
    return is_promised and case.judges_named_outputs


def _can_judge_correctness(case: Case, format: Format) -> bool:
    has_outputs = case.criteria.golden_outputs or case.compares_control_outputs
    has_outputs = has_outputs or _expects_named_outputs(case, format)
    return has_outputs or format.has_checks or format.has_models
