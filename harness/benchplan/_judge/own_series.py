"""The part that the runner's own series, such as peak memory, play in a verdict."""

from __future__ import annotations

from benchplan._judge.record import Record
from benchplan._model.matching import inclusions, selected
from benchplan._model.own_series import (
    DEVICE_ENERGY,
    DEVICE_MEMORY,
    OWN_UNITS,
    PROCESS_MEMORY,
    own_series,
)
from benchplan._model.pooling import pool
from benchplan._model.series import Measurements, Series


def unnamed_own_series(record: Record) -> list[Series]:
    """They are shown beside what the workload measured, where each launch had its own figure."""
    left_out = {series.name for series in record.treatment.series}
    if not left_out:
        return []
    launches = [item.launch for item in record.measured("treatment")]
    if any(launch.peak_memory_is_bound for launch in launches):
        left_out.add(PROCESS_MEMORY)
    if any(launch.turns for launch in launches):
        left_out.update((DEVICE_MEMORY, DEVICE_ENERGY))
    names = [name for name in OWN_UNITS if name not in left_out]
    measured = [Measurements(own_series(launch, names)) for launch in launches]
    return pool(measured, record.case.reading.statistics).series


def lacks_the_workloads_series(record: Record) -> bool:
    """The runner's series are always there, so they cannot stand in for those that were meant."""
    metrics = record.case.reading.metrics
    if not record.case.own_series or set(inclusions(metrics)) <= OWN_UNITS.keys():
        return False
    chosen = selected(record.treatment.series, metrics)
    return bool(chosen) and all(item.aside and item.name in OWN_UNITS for item in chosen)
