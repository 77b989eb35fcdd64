"""Replays recorded timings of an unchanged program through the gate, with planted slowdowns.

    python -m tests.benchmarks.gate_replay [TRACE ...]

A trace has one time on each line. Synthetic noise follows, to show the false-alarm bound on
shapes that the traces lack.
"""

from __future__ import annotations

import argparse
import itertools
import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchplan import gate
from benchplan._gate.budget import DEFAULT_FALSE_ALARM_RATE

TRIALS = 2000
SLOWDOWNS = (1.0, 1.02, 1.1, 1.2, 0.2)
VERDICTS = ("slower", "same", "faster", "inconclusive")

# Gives the times of consecutive launches, whichever side makes them.
Noise = Callable[[random.Random], Iterator[float]]

SYNTHETIC: dict[str, Noise] = {
    "heavy tails": lambda rng: (rng.paretovariate(0.7) for _ in itertools.count()),
    "steady drift": lambda rng: (1.08**launch for launch in itertools.count()),
    "random walk": lambda rng: map(
        math.exp, itertools.accumulate(rng.gauss(0, 0.2) for _ in itertools.count())
    ),
    "second launch slow": lambda rng: itertools.cycle([1.0, 1.5]),
    "tied values": lambda rng: (rng.choice([1.0, 1.0, 2.0, 3.0]) for _ in itertools.count()),
}


@dataclass(frozen=True)
class Outcome:
    """The share of trials that ended in each verdict, and their mean number of pairs."""

    shares: dict[str, float]
    mean_pairs: float


def recorded(trace: Path) -> Noise:
    times = [float(word) for word in trace.read_text().split()]

    def from_random_line(rng: random.Random) -> Iterator[float]:
        return (times[line % len(times)] for line in itertools.count(rng.randrange(len(times))))

    return from_random_line


def replay(
    noise: Noise,
    slowdown: float = 1.0,
    trials: int = TRIALS,
    false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
) -> Outcome:
    def trial(seed: int) -> gate.Result:
        # Seeded apart from the gate's coin, which must be independent of the noise.
        times = noise(random.Random(f"noise {seed}"))
        return gate.compare(
            lambda: next(times),
            lambda: next(times) * slowdown,
            seed=seed,
            false_alarm_rate=false_alarm_rate,
        )

    results = [trial(seed) for seed in range(trials)]
    counts = Counter[str](result.verdict for result in results)
    shares = {verdict: counts[verdict] / trials for verdict in VERDICTS}
    return Outcome(shares, sum(result.pairs for result in results) / trials)


def print_row(cells: Sequence[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_heading(cells: Sequence[str]) -> None:
    print_row(cells)
    print_row(["---"] * len(cells))


def main() -> None:
    parser = argparse.ArgumentParser(description="Replay timings through the gate.")
    parser.add_argument("traces", nargs="*", type=Path, metavar="TRACE", help="a file of times")
    traces = parser.parse_args().traces
    rows = [(path.stem, recorded(path), slowdown) for path in traces for slowdown in SLOWDOWNS]
    rows += [(name, noise, 1.0) for name, noise in SYNTHETIC.items()]
    print_heading(["Noise", "True ratio", *VERDICTS, "Mean pairs"])
    for name, noise, slowdown in rows:
        outcome = replay(noise, slowdown)
        shares = [f"{share:.2%}" for share in outcome.shares.values()]
        print_row([name, f"{slowdown:.2f}", *shares, f"{outcome.mean_pairs:.1f}"])


if __name__ == "__main__":
    main()
