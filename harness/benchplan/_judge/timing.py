"""Judges timing against a stored reference, and says which series are new or lost."""

from __future__ import annotations

from msgspec.structs import replace

from benchplan._judge.record import Record, Ruling
from benchplan._judge.series import (
    compare_in,
    findings_for,
    on_shared_key,
    row_findings,
    show_totals,
    worst_first,
)
from benchplan._judge.soundness import flawed_series, sound_pairs
from benchplan._judge.wording import first_few
from benchplan._model.experiment import NEW_CASE, Experiment
from benchplan._model.matching import NOT, Pair, identity, inclusions, matches, numeric, selected
from benchplan._model.obligations import TIMING
from benchplan._model.series import EXECUTION, Series
from benchplan._model.statistics import summarize
from benchplan._model.verdict import Comparison, Finding

# In tolerances. However much launches differ, a series that is this much worse does not pass.
_MOST_PUT_DOWN_TO_NOISE = 3
# A larger slowdown is not put down to a busy machine, and is not waited out.
BEYOND_NOISE = 2


def judge_stored_timing(record: Record) -> Ruling:
    experiment = record.experiment
    if not experiment.criteria.timing or experiment.control:
        return Ruling()
    current = record.judged(record.treatment.series)
    if record.references.timing is None:
        # An accuracy table has no timing to store.
        needed = current or not record.treatment.checks
        problems = record.reference_problems("timing") if needed else []
        return Ruling(problems, [TIMING] if current and problems else [])
    if not current:
        return Ruling()
    pairs = judged_pairs(record)
    return series_ruling(record, pairs, [_compare(experiment, *pair) for pair in pairs])


def _compare(experiment: Experiment, old: Series | None, new: Series | None) -> Comparison:
    if old and new:
        old, new = on_shared_key(old, new)
        if not _is_mostly_beyond_noise(compare_in(experiment, old, new), new):
            old, new = _at_its_best(old), _at_its_best(new)
    row = compare_in(experiment, old, new)
    if old and new and row.slowdown and old.stall_factor and new.stall_factor > old.stall_factor:
        total = row.slowdown * new.stall_factor / old.stall_factor
        if total > 1 + experiment.tolerance_for(new):
            row.verdict, row.slowdown = "slower", total
            show_totals(row, old, new)
    if not (old and new and row.slowdown and row.verdict in ("slower", "changed")):
        return row
    if waiver := experiment.waiver_for(new):
        is_waived = row.verdict == "slower" and row.slowdown <= waiver.up_to[row.title]
        row.excuse = "waiver" if is_waived else ""
    elif old.spread:
        size = row.slowdown if row.verdict == "slower" else 1 / row.slowdown
        tolerance = experiment.tolerance_for(new)
        if size <= min((1 + tolerance) * (1 + old.spread), 1 + _MOST_PUT_DOWN_TO_NOISE * tolerance):
            row.verdict, row.note = "same", ""
    return row


def _is_mostly_beyond_noise(medians: Comparison, new: Series) -> bool:
    """One good launch cannot outvote as many that are far slower than a busy machine makes them."""
    reference, values = medians.reference or 0, new.values or [medians.current or 0]
    if medians.better == "higher":
        return 2 * sum(value * BEYOND_NOISE < reference for value in values) >= len(values)
    return 2 * sum(value > reference * BEYOND_NOISE for value in values) >= len(values)


def _at_its_best(series: Series) -> Series:
    if series.best is None:
        return series
    summary = summarize([series.best])
    return replace(series, values=[series.best], summary=summary, per_launch=[], variants={})


def judged_pairs(record: Record) -> list[Pair]:
    """A series that is still given is not lost, though it may no longer be judged."""
    experiment, reference = record.experiment, record.reference_series
    old = record.judged(reference)
    if experiment.control_metrics is not None:
        # Otherwise a series that is renamed in `metrics` too would leave no trace.
        left_out = [pattern for pattern in experiment.reading.metrics if pattern.startswith(NOT)]
        left_out += [NOT + pattern for pattern in experiment.quarantined_metrics]
        old += selected(reference, [*experiment.control_metrics, *left_out])
    given = set(map(identity, numeric(record.treatment.series)))
    pairs = sound_pairs(experiment, record.pair(old, record.judged(record.treatment.series)))
    return [(old, new) for old, new in pairs if new or (old and identity(old) not in given)]


def series_ruling(record: Record, pairs: list[Pair], rows: list[Comparison]) -> Ruling:
    """`rows` are what the `pairs` came to. A series that is no measurement has its finding."""
    experiment, flawed = record.experiment, flawed_series(record)
    sound = [row for row in rows if identity(row) not in flawed]
    may_all_be_new = experiment.against_commit
    findings = row_findings(sound) if flawed or may_all_be_new else findings_for(rows)
    findings += _unlike_keys(record, pairs)
    added = [new for old, new in pairs if new and not old and identity(new) not in flawed]
    named = [] if experiment.against_commit else _named_by_metrics(experiment, added)
    if named:
        lacking = f"`metrics` names {first_few([series.title for series in named])}, which the"
        findings.append(
            Finding("error", "result", f"{lacking} control does not give; leave it out with `!`")
            if experiment.control
            else Finding("error", "golden", f"{lacking} baseline lacks; run `accept` to store it")
        )
    new = [f"series {series.title}" for series in added if series not in named]
    lost = [f"series {old.title}" for old, new in pairs if old and not new]
    return Ruling(findings, [TIMING], worst_first(rows), new, lost)


def _named_by_metrics(experiment: Experiment, series_list: list[Series]) -> list[Series]:
    names = inclusions(
        item.subject for item in experiment.criteria.patterns if item.kind == "metrics"
    )
    return [series for series in series_list if any(matches(series, name) for name in names)]


def _unlike_keys(record: Record, pairs: list[Pair]) -> list[Finding]:
    """PlaidML's own goldens, which record no hardware, keep the verdicts that PlaidML gave."""
    stored = record.references.timing
    is_plaidmls = stored is not None and not stored.hardware
    return [
        Finding(
            "note" if is_plaidmls else "error",
            "resolution",
            f"{new.title} is given as `{next(iter(new.variants))}`, but by the reference as "
            f"`{next(iter(old.variants))}`, which may be another quantity; write the same key",
        )
        for old, new in pairs
        if old and new and old.variants and new.variants
        if old.variants.keys().isdisjoint(new.variants)
    ]


def judge_identical(record: Record) -> Ruling:
    """A build is no slower than itself, but it must still give what would have been timed."""
    launched = "alone, for its limits," if record.experiment.criteria.limits else "once, for its"
    why = record.experiment.new_because
    same = "the control has the treatment's own bytes, environment and command"
    message = f"not timed, as {why or same}; launched {launched} results and outputs"
    timeable = record.judged(record.treatment.series)
    return Ruling(
        [Finding("note", NEW_CASE if why else "identical", message)], [TIMING] if timeable else []
    )


def efficiency(record: Record) -> float | None:
    """Returns the speed for each GFLOP/s of this platform, over that of the baseline platform."""
    experiment, baseline = record.experiment, record.references.efficiency
    flops, baseline_flops = experiment.case.platform.flops, experiment.criteria.baseline_flops
    theirs = typical(baseline.series, EXECUTION) if baseline else None
    ours = typical(record.treatment.series, EXECUTION)
    if theirs and ours and flops and baseline_flops:
        return (theirs * baseline_flops) / (ours * flops)
    return None


def typical(series_list: list[Series], name: str) -> float | None:
    return next((series.typical for series in series_list if series.name == name), None)
