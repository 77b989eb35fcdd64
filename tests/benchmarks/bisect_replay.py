"""Bisects simulated histories, with recorded noise, beside `git bisect run` with a threshold.

    python -m tests.benchmarks.bisect_replay TRACE

The search and the gate are the real ones. A launch takes the trace's next time, multiplied by its
commit's true slowdown.
"""

from __future__ import annotations

import argparse
import functools
import random
import statistics
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchplan import gate
from benchplan._gate.budget import DEFAULT_TOLERANCE
from benchplan._workflows.bisect.search import (
    DEFAULT_MAX_LAUNCHES,
    Answer,
    Built,
    Question,
    Search,
    Slowed,
)
from tests.benchmarks.gate_replay import Noise, print_heading, print_row, recorded

SEARCHES, COMMITS, BROKEN_SHARE, SLOWDOWN = 2000, 64, 0.1, 1.15


@dataclass
class History:
    """A `Measurer`. Commit 0 is the good end, and each build differs from all others."""

    steps: dict[int, float]
    broken: set[int]
    times: Iterator[float]
    coin: random.Random
    launches: int = 0

    def launch(self, commit: int) -> float:
        self.launches += 1
        time = next(self.times)
        for start, slowdown in self.steps.items():
            time *= slowdown if commit >= start else 1
        return time

    def build(self, commit: str) -> Built:
        return Built(problem="broken") if int(commit) in self.broken else Built(commit)

    def ask(self, question: Question) -> Answer:
        if question.about == "outputs":
            self.launch(int(question.new))
            return Answer("same", launches=1)
        result = gate.compare(
            lambda: self.launch(int(question.old)),
            lambda: self.launch(int(question.new)),
            seed=self.coin.getrandbits(32),
            tolerance=question.tolerance,
            false_alarm_rate=question.false_alarm_rate,
            max_pairs=question.max_pairs,
        )
        verdict = "same" if result.verdict == "faster" else result.verdict
        slowed = [Slowed("time", result.ratio)] if verdict == "slower" else []
        return Answer(verdict, slowed, launches=2 * result.pairs)


# Returns the candidates of each culprit that it names.
Method = Callable[[History], list[range]]


@dataclass(frozen=True)
class Tally:
    """Shares of the searches: all culprits named and nothing else; an innocent commit named."""

    right: float
    wrong: float
    mean_launches: float
    most_launches: int


def ours(history: History) -> list[range]:
    commits = [str(number) for number in range(COMMITS + 1)]
    search = Search(commits, history, DEFAULT_MAX_LAUNCHES, say=lambda _: None)
    search.outputs_at_ends()
    search.find_slowdowns(DEFAULT_TOLERANCE)
    return [range(culprit.before + 1, culprit.commit + 1) for culprit in search.culprits]


def against_a_stored_time(history: History, launches: int) -> list[range]:
    """The usual script: it measures the good commit once, at the start."""

    def measure(commit: int) -> float:
        return statistics.median(history.launch(commit) for _ in range(launches))

    stored = measure(0)
    return _git_bisect_run(history, lambda commit: measure(commit) / stored)


def against_the_good_commit(history: History, pairs: int) -> list[range]:
    """A careful script: it launches the good commit beside each other one, in random order."""

    def ratio(commit: int) -> float:
        times = {side: history.launch(side) for side in history.coin.sample([0, commit], 2)}
        return times[commit] / times[0]

    return _git_bisect_run(history, lambda c: statistics.median(ratio(c) for _ in range(pairs)))


def _git_bisect_run(history: History, slowdown_at: Callable[[int], float]) -> list[range]:
    """The script skips broken commits, and its threshold lies halfway to the true slowdown."""
    good, bad = 0, COMMITS
    while between := [commit for commit in range(good + 1, bad) if commit not in history.broken]:
        middle = between[len(between) // 2]
        is_bad = slowdown_at(middle) > (1 + SLOWDOWN) / 2
        good, bad = (good, middle) if is_bad else (middle, bad)
    return [range(good + 1, bad + 1)]


def replay(method: Method, noise: Noise, searches: int, culprits: int = 1) -> Tally:
    counts, launches = Counter[str](), []
    for seed in range(searches):
        rng = random.Random(f"history {seed}")
        steps = dict.fromkeys(rng.sample(range(1, COMMITS + 1), culprits), SLOWDOWN)
        broken = {commit for commit in range(1, COMMITS) if rng.random() < BROKEN_SHARE}
        history = History(steps, broken, noise(rng), random.Random(f"coin {seed}"))
        named = method(history)
        # A range counts only if broken commits leave no narrower one.
        tight = [found for found in named if set(found[:-1]) <= broken]
        wrong = any(set(found).isdisjoint(steps) for found in named)
        counts["wrong"] += wrong
        counts["right"] += not wrong and all(any(c in found for found in tight) for c in steps)
        launches.append(history.launches)
    right, wrong_share = counts["right"] / searches, counts["wrong"] / searches
    return Tally(right, wrong_share, statistics.mean(launches), max(launches))


def main() -> None:
    parser = argparse.ArgumentParser(description="Bisect simulated histories.")
    parser.add_argument("trace", type=Path, metavar="TRACE", help="a file of times")
    noise = recorded(parser.parse_args().trace)
    rows: list[tuple[str, Method, int]] = [("`bisect`", ours, culprits) for culprits in (1, 2, 0)]
    stored = functools.partial(against_a_stored_time, launches=5)
    rows.append(("Threshold on a stored time, 5 launches", stored, 1))
    for pairs in (5, 20, 65):
        paired = functools.partial(against_the_good_commit, pairs=pairs)
        rows.append((f"Threshold on {pairs} pairs", paired, 1))
    print_heading(["Method", "Culprits", "Right", "A wrong commit", "Mean launches", "Most"])
    for name, method_of_row, culprits in rows:
        tally = replay(method_of_row, noise, SEARCHES, culprits)
        figures = [f"{tally.right:.2%}", f"{tally.wrong:.2%}", f"{tally.mean_launches:.0f}"]
        print_row([name, str(culprits), *figures, str(tally.most_launches)])


if __name__ == "__main__":
    main()
