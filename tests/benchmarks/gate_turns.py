"""Replays a record of launches and of turns through the gate, with a planted slowdown.

    python -m tests.benchmarks.gate_turns RECORD

Each line of the record is one round of an unchanged program, as a JSON object: its `kernel`, and
both sides' samples as `launches`, one process after the other, and as `turns`.
"""

from __future__ import annotations

import argparse
import itertools
import json
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchplan._gate.evidence import Result
from benchplan._gate.trial import Sample
from benchplan._model.statistics import percentile, turns_ratio
from tests.benchmarks.gate_replay import print_heading, print_row
from tests.benchmarks.gate_runs import SHARED_RATE, weigh

TRIALS_PER_KERNEL = 1000

# What the gate is given for one round.
Method = Callable[[dict[str, Any]], Sample]


def launches(rank: float) -> Method:
    def sample(recorded: dict[str, Any]) -> Sample:
        first, second = (percentile(sorted(side), rank) for side in recorded["launches"])
        return Sample(first, second)

    return sample


def turns(early_same: bool) -> Method:
    return lambda recorded: Sample(1.0, turns_ratio(*recorded["turns"]), early_same)


METHODS = {
    "Two launches": launches(50),
    "Two launches, `p10`": launches(10),
    "Turns, without the early `same`": turns(early_same=False),
    "Turns": turns(early_same=True),
}


def replay(
    record: Path, method: Method, slowdown: float = 1.0, trials: int = TRIALS_PER_KERNEL
) -> list[Result]:
    """A trial takes one kernel's rounds in order from a random one. A coin names their sides."""
    kernels: dict[str, list[Sample]] = {}
    for recorded in map(json.loads, record.read_text().splitlines()):
        kernels.setdefault(recorded["kernel"], []).append(method(recorded))

    def pairs(rounds: list[Sample], rng: random.Random) -> Iterator[Sample]:
        for line in itertools.count(rng.randrange(len(rounds))):
            first, second, quiet, _ = rounds[line % len(rounds)]
            control, treatment = (first, second) if rng.getrandbits(1) else (second, first)
            yield Sample(control, treatment * slowdown, quiet)

    return [
        weigh(pairs(rounds, random.Random(f"{kernel} {seed}")), SHARED_RATE)
        for kernel, rounds in kernels.items()
        for seed in range(trials)
    ]


def share(results: list[Result], verdict: str) -> float:
    return sum(result.verdict == verdict for result in results) / len(results)


def mean_launches(results: list[Result]) -> float:
    return 2 * sum(result.pairs for result in results) / len(results)


def main() -> None:
    parser = argparse.ArgumentParser(description="Replay launches and turns through the gate.")
    parser.add_argument("record", type=Path, metavar="RECORD", help="a file of rounds")
    record = parser.parse_args().record
    unchanged_columns = ["Unchanged: launches", "slower", "faster"]
    print_heading(["A pair is", *unchanged_columns, "10% slower: launches", "slower", "same"])
    for name, method in METHODS.items():
        cells = [name]
        for slowdown, other in ((1.0, "faster"), (1.1, "same")):
            results = replay(record, method, slowdown)
            shares = [f"{share(results, verdict):.2%}" for verdict in ("slower", other)]
            cells += [f"{mean_launches(results):.1f}", *shares]
        print_row(cells)


if __name__ == "__main__":
    main()
