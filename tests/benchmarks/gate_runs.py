"""Simulates whole runs of an unchanged plan, and counts the red ones.

    python -m tests.benchmarks.gate_runs

Each process has a bias for its whole life, and noise in each of its samples.
"""

from __future__ import annotations

import functools
import math
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from benchplan._gate.budget import (
    DEFAULT_FALSE_ALARM_RATE,
    DEFAULT_MAX_PAIRS,
    DEFAULT_RUN_FALSE_ALARM_RATE,
    DEFAULT_TOLERANCE,
    case_rate,
    pair_budget,
)
from benchplan._gate.evidence import Evidence, Result
from benchplan._gate.trial import Sample
from benchplan._model.statistics import turns_ratio
from tests.benchmarks.gate_replay import print_heading, print_row

CASES = 1000
SHARED_RATE = case_rate(DEFAULT_RUN_FALSE_ALARM_RATE, CASES)
_TURNS, _SAMPLE_NOISE = 20, 0.05
_POWER_TRIALS = 2000


@dataclass(frozen=True)
class Machine:
    """`bias` is the standard deviation of a process's lifelong log slowdown."""

    bias: float
    turns: bool

    def pairs(self, rng: random.Random, slowdown: float = 1.0) -> Iterator[Sample]:
        within = _ratios_within_processes()
        while True:
            control, treatment = (math.exp(rng.gauss(0, self.bias)) for _ in range(2))
            yield Sample(control, treatment * rng.choice(within) * slowdown, self.turns)


STEADY, LOUD = Machine(0.015, turns=True), Machine(0.1, turns=False)


@functools.cache
def _ratios_within_processes() -> list[float]:
    """Returns a stock of what sample noise alone makes of a pair, in both orders of the coin."""
    rng = random.Random("samples")

    def samples() -> list[float]:
        return [rng.lognormvariate(0, _SAMPLE_NOISE) for _ in range(_TURNS)]

    ratios = [turns_ratio(samples(), samples()) for _ in range(500)]
    return ratios + [1 / ratio for ratio in ratios]


def weigh(pairs: Iterator[Sample], rate: float, max_pairs: int | None = None) -> Result:
    """Takes a case of one series to its verdict, by default within the rate's own budget."""
    evidence = Evidence(DEFAULT_TOLERANCE, rate)
    for _ in range(max_pairs or pair_budget(rate)):
        sample = next(pairs)
        evidence.add(sample.control, sample.treatment, sample.quiet)
        if evidence.decided:
            break
    return evidence.result()


def simulate(
    machine: Machine,
    seed: int,
    rate: float,
    max_pairs: int | None = None,
    slowdown: float = 1.0,
    cases: int = CASES,
) -> Iterator[Result]:
    """Yields each case of one run. A case meets the same noise whatever the other arguments."""
    for case in range(cases):
        yield weigh(machine.pairs(random.Random(f"{seed} {case}"), slowdown), rate, max_pairs)


def _print_unchanged(machine: Machine, rate: float, runs: int) -> None:
    verdicts, red, pairs = Counter[str](), 0, 0
    for seed in range(runs):
        results = list(simulate(machine, seed, rate))
        verdicts.update(result.verdict for result in results)
        red += any(result.verdict == "slower" for result in results)
        pairs += sum(result.pairs for result in results)
    cases = runs * CASES
    setting = f"{machine.bias:.1%}" + (", in turns" if machine.turns else "")
    shares = [f"{verdicts[verdict] / cases:.2%}" for verdict in ("faster", "inconclusive")]
    print_row([setting, f"{rate:.2g}", f"{red} of {runs}", *shares, f"{pairs / cases:.1f}"])


def _print_power(rate: float, max_pairs: int) -> None:
    results = list(simulate(LOUD, 0, rate, max_pairs, slowdown=1.1, cases=_POWER_TRIALS))
    caught = sum(result.verdict == "slower" for result in results) / len(results)
    pairs = sum(result.pairs for result in results) / len(results)
    print_row([f"{rate:.2g}", str(max_pairs), f"{caught:.1%}", f"{pairs:.1f}"])


def main() -> None:
    print_heading(["Bias", "A case's rate", "Red runs", "faster", "inconclusive", "Mean pairs"])
    _print_unchanged(STEADY, SHARED_RATE, runs=100)
    _print_unchanged(LOUD, SHARED_RATE, runs=100)
    _print_unchanged(LOUD, DEFAULT_FALSE_ALARM_RATE, runs=20)
    print()
    print_heading(["A case's rate", "Budget", "10% caught", "Mean pairs"])
    _print_power(DEFAULT_FALSE_ALARM_RATE, DEFAULT_MAX_PAIRS)
    _print_power(SHARED_RATE, DEFAULT_MAX_PAIRS)
    _print_power(SHARED_RATE, pair_budget(SHARED_RATE))


if __name__ == "__main__":
    main()
