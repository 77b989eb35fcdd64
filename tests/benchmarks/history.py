"""The history's figures: `python -m tests.benchmarks.history`."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from random import Random
from statistics import median

from benchplan._history.changes import FEWEST_COMMITS, find_changes, stands_out
from tests.benchmarks import history_series as made
from tests.benchmarks.rows import HEADING, Row

_STORE = 200
_SLOWDOWNS = {
    "A 10% step": made.step,
    "0.2% a commit": made.ramp,
    "3.5% every 20 commits": made.stairs,
}
# With the share of series that may be listed at the end.
_NOISES = {
    "1% noise": (made.quiet, 0.01),
    "5% noise": (made.loud, 0.01),
    "5% of runs 20% slow": (made.bursts, 0.02),
}


def _is_listed(values: list[float], metrics: int) -> bool:
    return any(stands_out(change, metrics) for change in find_changes(values))


def _alarms(values: list[float]) -> list[list[int]]:
    """Returns the commits at which a change appears where none was open: alone, and in a store."""
    alarms: dict[int, list[int]] = {1: [], _STORE: []}
    was_open = dict.fromkeys(alarms, False)
    for count in range(FEWEST_COMMITS, len(values) + 1):
        changes = [change for change in find_changes(values[:count]) if change.recovered is None]
        for size, counts in alarms.items():
            is_new = not was_open[size] and any(stands_out(change, size) for change in changes)
            counts += [count] * is_new
            was_open[size] = is_new or (was_open[size] and bool(changes))
    return list(alarms.values())


def measure(series: int, replayed: int) -> Iterator[Row]:
    def listed(make: made.Maker) -> list[float]:
        all_values = [make(Random(seed)) for seed in range(series)]
        return [sum(_is_listed(v, size) for v in all_values) / series for size in (1, _STORE)]

    def alarms(make: made.Maker) -> list[tuple[list[int], ...]]:
        return list(zip(*(_alarms(make(Random(seed))) for seed in range(replayed)), strict=True))

    for name, make in _SLOWDOWNS.items():
        alone, in_store = listed(make)
        yield Row(f"{name}: listed", f"{alone:.2%}", f"{in_store:.2%}", "", "95%", in_store >= 0.95)
        firsts = ([counts[0] for counts in column if counts] for column in alarms(make))
        first, first_in_store = (f"{median(column):g}" for column in firsts)
        yield Row(f"{name}: commits until announced", first, first_in_store)
    for name, (make, most) in _NOISES.items():
        alone, in_store = listed(make)
        target = f"at most {most:.0%}"
        yield Row(f"{name}: listed", f"{alone:.2%}", f"{in_store:.2%}", "", target, alone <= most)
        columns = alarms(make)
        for times, often in enumerate(("ever announced", "announced more than once")):
            shares = (sum(len(counts) > times for counts in c) / replayed for c in columns)
            share, share_in_store = (f"{share:.1%}" for share in shares)
            yield Row(f"{name}: {often}", share, share_in_store)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=2000, help="judged at their end")
    parser.add_argument("--replayed", type=int, default=100, help="judged after every commit")
    args = parser.parse_args()
    print(HEADING.replace("Ours | Other", f"Alone | In a store of {_STORE}"))
    missed = False
    for row in measure(args.series, args.replayed):
        print(row, flush=True)
        missed |= not row.holds
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())
